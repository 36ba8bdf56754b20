"""Errors whose message is one line, written for the user."""

from importlib.util import find_spec


class DppflError(Exception):
    """A run or a check failed. Commands exit with 1."""


class InputError(DppflError, ValueError):
    """A setting, argument or file is wrong. Commands exit with 2."""


_MODULES_OF_EXTRA = {
    "train": ("torch", "sklearn", "matplotlib"),
    "fabric": ("grpc",),
}


def require_extra(extra: str) -> None:
    """Say what to install before an import fails with a traceback."""
    for module in _MODULES_OF_EXTRA.get(extra, ()):
        if find_spec(module) is None:
            raise InputError(
                f"{module} is not installed: run pip install '.[{extra}]' in dppfl's source folder"
            )

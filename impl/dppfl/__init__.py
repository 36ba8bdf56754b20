"""Secure aggregation and federated training with DPPFL. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from dppfl.errors import DppflError, InputError

# Names load on first use, so that `dppfl --help` is quick and only training needs torch.
_HOMES: dict[str, str] = {}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dppfl' has no attribute {name!r}")
        return getattr(import_module(f"dppfl.{_HOMES[name]}"), name)


__all__ = ["DppflError", "InputError"]

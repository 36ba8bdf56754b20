"""Users' own functions, named on the command line as module:function or file.py:function."""

import importlib
import sys
from pathlib import Path

from dppfl.errors import InputError


def call_named(name: str, *arguments: object) -> object:
    """The module is looked for in the current folder first, as `python -m` would."""
    where, _, function = (part.strip() for part in name.rpartition(":"))
    folder = Path.cwd()
    if where.endswith(".py"):
        if not Path(where).is_file():
            raise InputError(f"there is no file {where}")
        folder, where = Path(where).resolve().parent, Path(where).stem
    sys.path.insert(0, str(folder))
    try:
        return getattr(importlib.import_module(where), function)(*arguments)
    except Exception as error:
        # The user's code may raise anything.
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error
    finally:
        sys.path.remove(str(folder))

"""Users' own functions, named on the command line as module:function or file.py:function."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import cast

from dppfl.errors import DppflError, InputError, naming_lack_of_memory

_NEIGHBOURS: dict[Path, dict[str, ModuleType]] = {}
"""For each folder of the user's, the modules that were imported from it."""


def call_named(name: str, *arguments: object, legacy: bool = False) -> object:
    with imported(name, legacy) as function, _failing_as(name):
        return cast(Callable[..., object], function)(*arguments)


@contextmanager
def imported(name: str, legacy: bool = False, folder: Path | None = None) -> Iterator[object]:
    """What the name stands for. Meanwhile its neighbours can be imported.

    A module is looked for first in `folder`, or else in the current one, as `python -m` would.
    """
    where, _, attribute = (part.strip() for part in name.rpartition(":"))
    file = Path(where).resolve() if where.endswith(".py") else None
    if file is not None and not file.is_file():
        raise InputError(f"there is no file {where}")
    with _importing_from(file.parent if file else folder or Path.cwd(), legacy):
        with _failing_as(name):
            if file is None or legacy:
                module = importlib.import_module(Path(where).stem if file else where)
            else:
                module = _import_file(file)
            found = getattr(module, attribute)
        yield found


@contextmanager
def _importing_from(folder: Path, legacy: bool = False) -> Iterator[None]:
    sys.path.insert(0, str(folder))
    try:
        with nullcontext() if legacy else _own_neighbours(folder):
            yield
    finally:
        sys.path.remove(str(folder))


@contextmanager
def _failing_as(name: str) -> Iterator[None]:
    try:
        with naming_lack_of_memory(name, "make what it builds smaller"):
            yield
    except DppflError:
        raise
    except Exception as error:
        # The user's code may raise anything.
        raise InputError(f"{name} failed: {type(error).__name__}: {error}") from error


@contextmanager
def _own_neighbours(folder: Path) -> Iterator[None]:
    """Two folders may each have a model.py or a utils.py, and Python knows one module by a name."""
    for modules in _NEIGHBOURS.values():
        for name, module in modules.items():
            if sys.modules.get(name) is module and _lies_in(folder, name):
                del sys.modules[name]
    own = _NEIGHBOURS.setdefault(folder, {})
    sys.modules.update(own)
    known = set(sys.modules)
    try:
        yield
    finally:
        own |= {
            name: sys.modules[name] for name in sys.modules.keys() - known if _lies_in(folder, name)
        }


def _lies_in(folder: Path, name: str) -> bool:
    top = name.partition(".")[0]
    return (folder / f"{top}.py").is_file() or (folder / top).is_dir()


def _import_file(file: Path) -> ModuleType:
    """A file such as random.py gets a name of its own, since Python's module has that one."""
    for name in (file.stem, str(file).replace(".", "_")):
        if getattr(sys.modules.get(name), "__file__", None) == str(file):
            return sys.modules[name]
        if name not in sys.modules and "." not in name:
            break
    spec = spec_from_file_location(name, file)
    assert spec is not None and spec.loader is not None
    sys.modules[name] = module = module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module

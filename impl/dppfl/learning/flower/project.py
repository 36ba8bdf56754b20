"""A Flower project: its ClientApp, its run config, and what its ServerApp would send."""

import sys
import tomllib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TypeAlias

from flwr.app import Context, RecordDict
from flwr.clientapp import ClientApp
from flwr.common.config import flatten_dict, parse_config_args
from flwr.serverapp import ServerApp

from dppfl.errors import InputError
from dppfl.learning.flower.server import ServerPlan, plan_of
from dppfl.learning.user_code import seeded, users_code
from dppfl.learning.user_functions import imported
from dppfl.runs.seeding import derive

Config: TypeAlias = dict[str, object]


@dataclass(frozen=True)
class Project:
    client_app: ClientApp
    run_config: Config
    plan: ServerPlan


@contextmanager
def opened_project(name: str, run_config: str | None, seed: int) -> Iterator[Project]:
    """`run_config` overrides pyproject.toml's, and is written as for `flwr run`."""
    where, _, attribute = (part.strip() for part in name.rpartition(":"))
    if not where:
        raise InputError(f"the Flower app is {name!r}, but must be module:app or file.py:app")
    root, declared = _find_project(where)
    with users_code("[tool.flwr.app]", "cannot read"):
        config = flatten_dict(declared.get("config", {}))
        server = dict(declared.get("components", {})).get("serverapp")
    overrides = parse_config(run_config, "the run config")
    if root is not None and (unknown := overrides.keys() - config.keys()):
        raise InputError(f"the run config has {min(unknown)}, which {root}/pyproject.toml lacks")
    config |= overrides

    with ExitStack() as stack:
        if root is not None and where.endswith(".py") and Path(where).is_file():
            # As a module of its package, whose relative imports then work.
            where = ".".join(Path(where).resolve().relative_to(root).with_suffix("").parts)
        client_app = stack.enter_context(imported(f"{where}:{attribute}", folder=root))
        if not isinstance(client_app, ClientApp):
            raise InputError(f"{name} is a {type(client_app).__name__}, not a Flower ClientApp")
        named = str(server or "") or _server_beside(where)
        server_app = None if named is None else stack.enter_context(imported(named, folder=root))
        plan = ServerPlan()
        if isinstance(server_app, ServerApp):
            context = Context(1, 0, {}, RecordDict(), dict(config))
            with users_code(str(named), "cannot start"), seeded(derive(seed, "model")):
                plan = plan_of(server_app, context)
        yield Project(client_app, config, plan)


def parse_config(text: str | None, what: str) -> Config:
    if not text:
        return {}
    with users_code(what, "cannot read"):
        config: Config = parse_config_args([text])
    if not config:
        raise InputError(f"{what} is {text!r}, but must be like 'rate=0.1 name=\"ada\"'")
    return config


def _find_project(where: str) -> tuple[Path | None, dict[str, Config]]:
    """The nearest folder whose pyproject.toml declares a Flower app, and that declaration."""
    top = where.partition(".")[0]
    if where.endswith(".py"):
        folders = list(Path(where).resolve().parents)
    elif Path(top).is_dir() or Path(f"{top}.py").is_file() or not top.isidentifier():
        folders = [Path.cwd()]
    else:
        origin = getattr(find_spec(top), "origin", None)
        folders = list(Path(origin).parents) if origin else []
    for file in (folder / "pyproject.toml" for folder in folders):
        if file.is_file():
            with users_code(str(file), "cannot read"):
                tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool", {})
                if "app" in tools.get("flwr", {}):
                    return file.parent, tools["flwr"]["app"]
    return None, {}


def _server_beside(where: str) -> str | None:
    """Without a pyproject.toml: a ServerApp in the same module, or `app` in server_app.py."""
    file = (
        Path(where).resolve() if where.endswith(".py") else Path(sys.modules[where].__file__ or "")
    )
    for module in list(sys.modules.values()):
        if getattr(module, "__dict__", {}).get("__file__") == str(file):
            for attribute, value in vars(module).items():
                if isinstance(value, ServerApp):
                    return f"{where}:{attribute}"
    if not (sibling := file.with_name("server_app.py")).is_file():
        return None
    package = where.rpartition(".")[0]
    return f"{sibling}:app" if where.endswith(".py") else f"{package}.server_app:app".lstrip(".")

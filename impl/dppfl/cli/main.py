"""Gathers the commands, and turns errors into one line and an exit code."""

import importlib
import io
import logging
import pkgutil
import sys
from typing import Annotated, NoReturn, cast

import typer

from dppfl.cli import commands, party_options
from dppfl.errors import DppflError, InputError, printable, require_extra

# Older releases of typer raise click's class and newer ones their own, and neither exports it.
_UsageError = cast(type[typer.BadParameter], typer.BadParameter.__base__)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("dppfl", version("dppfl"))
        raise typer.Exit


def _monitor(context: typer.Context, address: str) -> None:
    if context.invoked_subcommand not in ("client", "member", "coordinator"):
        raise InputError("--metrics is for client, member and coordinator")
    require_extra("serve")
    from dppfl.deployment.monitoring import monitored

    port = context.with_resource(monitored(address))
    party_options.show_progress()
    logging.getLogger("dppfl").info("/health and /metrics are on port %d", port)


def build_app() -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        # Typer's own tracebacks can print local variables, and some of ours are secrets.
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )

    @app.callback()
    def dppfl(
        context: typer.Context,
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, help="Print the version.")
        ] = False,
        metrics: Annotated[
            str | None,
            typer.Option(help="Before a party's command: serve its health on PORT or HOST:PORT."),
        ] = None,
    ) -> None:
        """Privacy-preserving federated learning with dynamic groups and a ledger."""
        if metrics is not None:
            _monitor(context, metrics)

    for _, name, _ in pkgutil.iter_modules(commands.__path__):
        module = importlib.import_module(f"{commands.__name__}.{name}")
        if hasattr(module, "register"):
            module.register(app)
        else:
            app.command()(getattr(module, name))
    return app


def _fail(message: object, status: int) -> NoReturn:
    print("error:", printable(" ".join(str(message).split())), file=sys.stderr)
    sys.exit(status)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Users' names and paths may hold letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = build_app()(prog_name="dppfl", standalone_mode=False)
    except typer.Abort:
        _fail("interrupted", 130)
    except _UsageError as error:
        if not sys.argv[1:]:
            print(error.format_message())
            sys.exit(2)
        _fail(error.format_message(), 2)
    except InputError as error:
        _fail(error, 2)
    except (DppflError, OSError) as error:
        _fail(error, 1)
    except MemoryError:
        _fail("ran out of memory", 1)
    except Exception as error:
        # Imported late, because pydantic would slow down `--help`.
        from dppfl_spec import Code, Refusal

        if not isinstance(error, Refusal):
            raise
        _fail(error, 2 if error.code is Code.BAD_CONFIG else 1)
    sys.exit(status)

"""DPPFL's conformance suite. Hypothesis strategies are in `dppfl_conformance.strategies`."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AdapterProcess",
    "Breakdown",
    "Budget",
    "Case",
    "Failure",
    "Implementation",
    "InputError",
    "Report",
    "Result",
    "Settings",
    "Verdict",
    "check",
    "run",
    "vectors",
]

if TYPE_CHECKING:
    from dppfl_conformance.cases import Case
    from dppfl_conformance.checks import Budget, Settings
    from dppfl_conformance.comparison.answers import check
    from dppfl_conformance.errors import Breakdown, InputError
    from dppfl_conformance.failures import Failure
    from dppfl_conformance.process import AdapterProcess
    from dppfl_conformance.results import Report, Result, Verdict
    from dppfl_conformance.runner import run
    from dppfl_conformance.shipped import vectors
    from dppfl_spec.operations import Implementation
else:
    _HOMES = {
        "cases": ("Case",),
        "checks": ("Budget", "Implementation", "Settings"),
        "errors": ("Breakdown", "InputError"),
        "failures": ("Failure",),
        "comparison.answers": ("check",),
        "process": ("AdapterProcess",),
        "results": ("Report", "Result", "Verdict"),
        "runner": ("run",),
        "shipped": ("vectors",),
    }

    def __getattr__(name: str) -> object:
        # pytest imports this package at every start, for the plugin, so it loads nothing itself.
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

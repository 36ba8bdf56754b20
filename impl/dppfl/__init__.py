"""Secure aggregation and federated training with DPPFL. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING

from dppfl.errors import DppflError, InputError, require_extra

__all__ = [
    "Average",
    "ClientRunner",
    "ClippingWarning",
    "CoordinatorRunner",
    "DppflError",
    "FinishedRound",
    "InputError",
    "LostClient",
    "MemberRunner",
    "RoundMetrics",
    "Settings",
    "TrainingResult",
    "secure_average",
    "train",
]

if TYPE_CHECKING:
    from dppfl.averaging import Average, secure_average
    from dppfl.deployment.client import ClientRunner
    from dppfl.deployment.coordinator import CoordinatorRunner
    from dppfl.deployment.member import MemberRunner
    from dppfl.deployment.runner import FinishedRound
    from dppfl.learning.run import train
    from dppfl.runs.input_checks import ClippingWarning
    from dppfl.runs.records import LostClient, RoundMetrics, TrainingResult
    from dppfl.runs.settings import Settings
else:
    # Names load on first use, so that `dppfl --help` is quick and only training needs torch.
    _HOMES = {
        "Average": "averaging",
        "ClientRunner": "deployment.client",
        "ClippingWarning": "runs.input_checks",
        "CoordinatorRunner": "deployment.coordinator",
        "FinishedRound": "deployment.runner",
        "LostClient": "runs.records",
        "MemberRunner": "deployment.member",
        "RoundMetrics": "runs.records",
        "Settings": "runs.settings",
        "TrainingResult": "runs.records",
        "secure_average": "averaging",
        "train": "learning.run",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dppfl' has no attribute {name!r}")
        if name == "train":
            require_extra("train")
        return getattr(import_module(f"dppfl.{_HOMES[name]}"), name)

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
    "Evaluation",
    "FinishedRound",
    "InputError",
    "Learner",
    "LostClient",
    "MemberRunner",
    "RoundMetrics",
    "Settings",
    "Site",
    "State",
    "Sum",
    "TorchLearner",
    "TrainingResult",
    "Turn",
    "Update",
    "secure_average",
    "secure_sum",
    "train",
]

if TYPE_CHECKING:
    from dppfl.averaging import Average, secure_average
    from dppfl.deployment.client import ClientRunner
    from dppfl.deployment.coordinator import CoordinatorRunner
    from dppfl.deployment.member import MemberRunner
    from dppfl.deployment.runner import FinishedRound
    from dppfl.learning.torch_learner import TorchLearner
    from dppfl.learning.training import train
    from dppfl.runs.input_checks import ClippingWarning
    from dppfl.runs.learner import Evaluation, Learner, Site, State, Turn, Update
    from dppfl.runs.records import LostClient, RoundMetrics, TrainingResult
    from dppfl.runs.settings import Settings
    from dppfl.runs.sums import Sum
    from dppfl.summing import secure_sum
else:
    # Names load on first use, so that `dppfl --help` is quick and only training needs torch.
    _HOMES = {
        "Average": "averaging",
        "ClientRunner": "deployment.client",
        "ClippingWarning": "runs.input_checks",
        "CoordinatorRunner": "deployment.coordinator",
        "Evaluation": "runs.learner",
        "FinishedRound": "deployment.runner",
        "Learner": "runs.learner",
        "LostClient": "runs.records",
        "MemberRunner": "deployment.member",
        "RoundMetrics": "runs.records",
        "Settings": "runs.settings",
        "Site": "runs.learner",
        "State": "runs.learner",
        "Sum": "runs.sums",
        "TorchLearner": "learning.torch_learner",
        "TrainingResult": "runs.records",
        "Turn": "runs.learner",
        "Update": "runs.learner",
        "secure_average": "averaging",
        "secure_sum": "summing",
        "train": "learning.training",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'dppfl' has no attribute {name!r}")
        if name in ("train", "TorchLearner"):
            require_extra("train")
        return getattr(import_module(f"dppfl.{_HOMES[name]}"), name)

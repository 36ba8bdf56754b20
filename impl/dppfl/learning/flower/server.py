"""A ServerApp is run only until it starts its strategy. The protocol then takes its place."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn
from unittest.mock import patch

import flwr.server.strategy
import flwr.serverapp.strategy
import numpy as np
from flwr.app import ArrayRecord, Context
from flwr.common import parameters_to_ndarrays
from flwr.serverapp import ServerApp
from numpy.typing import NDArray

from dppfl.errors import InputError

Arrays = dict[str, NDArray[np.generic]]
_ConfigOfRound = Callable[[int], Mapping[str, object]]


def _empty(number: int) -> Mapping[str, object]:
    return {}


@dataclass(frozen=True)
class ServerPlan:
    initial: Arrays | None = None
    rounds: int | None = None
    train_config: _ConfigOfRound = _empty
    evaluate_config: _ConfigOfRound = _empty
    evaluates: bool = True
    arrays_key: str = "arrays"
    config_key: str = "config"
    weight_key: str = "num-examples"


class _Started(BaseException):
    """No `Exception`, so that a ServerApp's own handlers let it pass."""

    def __init__(self, plan: ServerPlan) -> None:
        self.plan = plan


class _NoGrid:
    def __getattr__(self, name: str) -> NoReturn:
        raise InputError(
            f"the ServerApp uses its grid's {name} itself, and only one that leaves its rounds to "
            "a strategy's start is supported"
        )


def plan_of(app: ServerApp, context: Context) -> ServerPlan:
    if app._main is None:
        parts = app._server_fn(context) if app._server_fn else None
        strategy = parts.strategy if parts else app._strategy
        strategy = strategy or getattr(parts.server if parts else app._server, "strategy", None)
        return _legacy_plan(strategy, parts.config if parts else app._config)
    try:
        with patch.object(flwr.serverapp.strategy.Strategy, "start", _start):
            app(_NoGrid(), context)
    except _Started as started:
        return started.plan
    return ServerPlan()


def by_position(arrays: Sequence[NDArray[np.generic]]) -> Arrays:
    """A NumPyClient's arrays have no names."""
    return {f"array_{index:04}": array for index, array in enumerate(arrays)}


def by_name(record: ArrayRecord) -> Arrays:
    return {name: array.numpy() for name, array in record.items()}


def _start(
    strategy: object,
    grid: object,
    initial_arrays: ArrayRecord,
    num_rounds: int = 3,
    timeout: float = 0,
    train_config: Mapping[str, object] | None = None,
    evaluate_config: Mapping[str, object] | None = None,
    evaluate_fn: object = None,
) -> NoReturn:
    """It has the signature of Flower's `Strategy.start`."""
    _note_differences(strategy, flwr.serverapp.strategy.FedAvg, "fraction_train")
    plan = ServerPlan(
        by_name(initial_arrays),
        num_rounds,
        lambda number: dict(train_config or {}),
        lambda number: dict(evaluate_config or {}),
        getattr(strategy, "fraction_evaluate", 1) > 0,
        getattr(strategy, "arrayrecord_key", ServerPlan.arrays_key),
        getattr(strategy, "configrecord_key", ServerPlan.config_key),
        getattr(strategy, "weighted_by_key", ServerPlan.weight_key),
    )
    raise _Started(plan)


def _legacy_plan(strategy: object, config: object) -> ServerPlan:
    if strategy is not None:
        _note_differences(strategy, flwr.server.strategy.FedAvg, "fraction_fit")
    parameters = getattr(strategy, "initial_parameters", None)
    return ServerPlan(
        None if parameters is None else by_position(parameters_to_ndarrays(parameters)),
        getattr(config, "num_rounds", None),
        getattr(strategy, "on_fit_config_fn", None) or _empty,
        getattr(strategy, "on_evaluate_config_fn", None) or _empty,
        getattr(strategy, "fraction_evaluate", 1) > 0,
    )


def _note_differences(strategy: object, fedavg: type, fraction: str) -> None:
    if type(strategy) is not fedavg:
        name = type(strategy).__name__
        warnings.warn(f"the ServerApp's {name} is not run: FedAvg takes its place", stacklevel=1)
    if getattr(strategy, fraction, 1) < 1:
        advice = "every client is invited, unless --sample or max_participants says otherwise"
        warnings.warn(f"the ServerApp's {fraction} is not used: {advice}", stacklevel=1)

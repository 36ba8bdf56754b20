"""An unchanged ClientApp as a learner. It gets the messages that Flower's FedAvg would send."""

import time
import warnings
from collections.abc import Mapping
from numbers import Real

from flwr.app import Array, ArrayRecord, ConfigRecord, Context, Message, Metadata, RecordDict
from flwr.common import (
    Code,
    EvaluateIns,
    FitIns,
    GetParametersIns,
    ndarrays_to_parameters,
    parameters_to_ndarrays,
)
from flwr.compat.common import recorddict_compat as legacy

from dppfl.errors import InputError
from dppfl.learning.flower.project import Config, Project
from dppfl.learning.flower.server import Arrays, by_name, by_position
from dppfl.runs.exchange import StateView
from dppfl.runs.learner import Evaluation, Site, State, Turn, Update

_A_YEAR_S = 365 * 24 * 3600.0
_USUAL_NAMES = {
    "loss": ("loss", "eval_loss", "train_loss"),
    "accuracy": ("accuracy", "eval_acc", "eval_accuracy", "acc"),
}


def learner_for(project: Project, node_config: Config, site: Site) -> "_Node":
    kind = _MessageNode if project.client_app._call is None else _NumPyNode
    return kind(project, node_config, site)


class _Node:
    def __init__(self, project: Project, node_config: Config, site: Site) -> None:
        self._app, self._plan = project.client_app, project.plan
        own = {"partition-id": site.index, "num-partitions": site.clients} | node_config
        self._context = Context(1, site.index + 1, own, RecordDict(), dict(project.run_config))
        self._round = 0

    def initial_state(self) -> Arrays:
        if self._plan.initial is None:
            raise InputError(
                "the Flower app gives no initial arrays: name a ServerApp that has them in "
                "pyproject.toml, or give a NumPyClient get_parameters"
            )
        return self._plan.initial

    def update(self, state: State, turn: Turn) -> Update | None:
        self._round = turn.round
        return self._train(state)

    def evaluate(self, state: State) -> Evaluation | None:
        # A client that was not invited, or that has restarted, missed some rounds.
        self._round = max(self._round, state.state.steps if isinstance(state, StateView) else 0)
        return self._evaluate(state) if self._plan.evaluates else None

    def _train(self, state: State) -> Update | None:
        raise NotImplementedError

    def _evaluate(self, state: State) -> Evaluation | None:
        raise NotImplementedError

    def _ask(self, kind: str, content: RecordDict) -> RecordDict | None:
        """None if the app replies with an error, which in Flower leaves it out of the round."""
        node, group = self._context.node_id, str(self._round)
        metadata = Metadata(1, "dppfl", 0, node, "", group, time.time(), _A_YEAR_S, kind)
        reply = self._app(Message(content, metadata=metadata), self._context)
        if reply.has_error():
            warnings.warn(f"the app refused to {kind}: {reply.error.reason}", stacklevel=1)
            return None
        return reply.content


class _MessageNode(_Node):
    def _train(self, state: State) -> Update | None:
        reply = self._ask("train", self._content(state, self._plan.train_config(self._round)))
        if reply is None:
            return None
        if len(records := list(reply.array_records.values())) != 1:
            raise InputError(f"the reply has {len(records)} ArrayRecords, but FedAvg takes one")
        examples, metrics = self._metrics(reply)
        return Update(state=by_name(records[0]), loss=metrics.get("loss"), examples=examples)

    def _evaluate(self, state: State) -> Evaluation | None:
        if "evaluate.default" not in self._app._registered_funcs:
            return None
        reply = self._ask("evaluate", self._content(state, self._plan.evaluate_config(self._round)))
        if reply is None:
            return None
        examples, metrics = self._metrics(reply)
        return Evaluation(examples=examples, metrics=metrics)

    def _content(self, state: State, config: Mapping[str, object]) -> RecordDict:
        arrays = ArrayRecord({name: Array(array) for name, array in state.items()})
        record = ConfigRecord({**config, "server-round": self._round})
        return RecordDict({self._plan.arrays_key: arrays, self._plan.config_key: record})

    def _metrics(self, reply: RecordDict) -> tuple[int, dict[str, float]]:
        found = {k: v for record in reply.metric_records.values() for k, v in record.items()}
        examples = found.pop(self._plan.weight_key, None)
        if not isinstance(examples, int | float) or examples % 1:
            raise InputError(f"the reply has no whole {self._plan.weight_key} in a MetricRecord")
        return int(examples), _numbers(found)


class _NumPyNode(_Node):
    """Also serves Flower's lower-level `Client`."""

    def initial_state(self) -> Arrays:
        if self._plan.initial is None:
            asked = legacy.getparametersins_to_recorddict(GetParametersIns({}))
            if (reply := self._ask("get_parameters", asked)) is not None:
                result = legacy.recorddict_to_getparametersres(reply, False)
                if result.status.code is Code.OK:
                    return by_position(parameters_to_ndarrays(result.parameters))
        return super().initial_state()

    def _train(self, state: State) -> Update | None:
        parameters = ndarrays_to_parameters(list(state.values()))
        asked = FitIns(parameters, dict(self._plan.train_config(self._round)))
        if (reply := self._ask("train", legacy.fitins_to_recorddict(asked, False))) is None:
            return None
        result = legacy.recorddict_to_fitres(reply, False)
        if result.status.code is not Code.OK:
            raise InputError(f"fit failed: {result.status.message}")
        arrays = parameters_to_ndarrays(result.parameters)
        if len(arrays) != len(state):
            raise InputError(f"fit got {len(state)} arrays, but returned {len(arrays)}")
        trained, loss = dict(zip(state, arrays, strict=True)), _numbers(result.metrics).get("loss")
        return Update(state=trained, loss=loss, examples=result.num_examples)

    def _evaluate(self, state: State) -> Evaluation | None:
        parameters = ndarrays_to_parameters(list(state.values()))
        asked = EvaluateIns(parameters, dict(self._plan.evaluate_config(self._round)))
        if (reply := self._ask("evaluate", legacy.evaluateins_to_recorddict(asked, False))) is None:
            return None
        result = legacy.recorddict_to_evaluateres(reply)
        if result.status.code is not Code.OK:
            return None
        metrics = _numbers({**result.metrics, "loss": result.loss})
        return Evaluation(examples=result.num_examples, metrics=metrics)


def _numbers(metrics: Mapping[str, object]) -> dict[str, float]:
    """Those that can be averaged, with the loss and the accuracy under our names."""
    numbers = {name: float(value) for name, value in metrics.items() if isinstance(value, Real)}
    for ours, usual in _USUAL_NAMES.items():
        if theirs := [name for name in usual if name in numbers]:
            numbers[ours] = numbers.pop(theirs[0])
    return numbers

"""Time one round of Flower's SecAgg+, unmodified, in one process, and print JSON.

Run it with the Python of an environment that has flwr 1.42.0. As in `dppfl bench`, there is no
training and no network. Turning messages into protobuf is left out too, in Flower's favour.
"""

import os

# Flower and numpy read these at import.
os.environ.update(
    FLWR_TELEMETRY_ENABLED="0",
    FLWR_DISABLE_UPDATE_CHECK="1",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)

import argparse
import json
import logging
from collections.abc import Iterable
from time import process_time

import flwr
import numpy as np
from flwr.app import ConfigRecord, Context, Message, RecordDict
from flwr.client.mod import secaggplus_mod
from flwr.common import Code, FitRes, Status, ndarrays_to_parameters, parameters_to_ndarrays, serde
from flwr.compat.common import recorddict_compat as compat
from flwr.server import LegacyContext
from flwr.server.compat.grid_client_proxy import GridClientProxy
from flwr.server.strategy import FedAvg
from flwr.server.workflow import SecAggPlusWorkflow, constant
from flwr.supercore.task_identity import TaskIdentity

RUN = SERVER = 1
# The workflow's default `max_weight`, at which a client's update keeps the most precision.
EXAMPLES = 1000


class InProcessGrid:
    """Carries the server's messages to each client's mod, and keeps the accounts."""

    def __init__(self, clients: int, params: int) -> None:
        nodes = range(SERVER + 1, SERVER + 1 + clients)
        self.contexts = {node: Context(RUN, node, {}, RecordDict(), {}) for node in nodes}
        self.exact_sum = np.zeros(params)
        self.away_from_server_s = self.clients_s = 0.0
        self.uploaded = 0

    def send_and_receive(
        self, messages: Iterable[Message], *, timeout: float | None = None
    ) -> list[Message]:
        left = process_time()
        replies = [self._deliver(message) for message in messages]
        self.away_from_server_s += process_time() - left
        return replies

    def _deliver(self, message: Message) -> Message:
        copy = serde.message_from_proto(serde.message_to_proto(message))
        started = process_time()
        reply = secaggplus_mod(copy, self.contexts[copy.metadata.dst_node_id], self._train)
        self.clients_s += process_time() - started
        on_wire = serde.message_to_proto(reply)
        self.uploaded += on_wire.ByteSize()
        return serde.message_from_proto(on_wire)

    def _train(self, message: Message, context: Context) -> Message:
        started = process_time()
        update = 0.01 * np.random.default_rng().standard_normal(self.exact_sum.size, np.float32)
        self.exact_sum += update
        fitted = FitRes(Status(Code.OK, ""), ndarrays_to_parameters([update]), EXAMPLES, {})
        reply = Message(compat.fitres_to_recorddict(fitted, False), reply_to=message)
        self.clients_s -= process_time() - started
        return reply


def measure_round(clients: int, params: int, shares: int) -> dict[str, float]:
    grid = InProcessGrid(clients, params)
    strategy = FedAvg(min_fit_clients=clients, min_available_clients=clients)
    server = LegacyContext(Context(RUN, SERVER, {}, RecordDict(), {}), strategy=strategy)
    for node in grid.contexts:
        server.client_manager.register(GridClientProxy(node, grid, RUN))
    first_round = ConfigRecord({constant.Key.CURRENT_ROUND: 1})
    server.state.config_records[constant.MAIN_CONFIGS_RECORD] = first_round
    zeros = np.zeros(params, np.float32)
    before = compat.parameters_to_arrayrecord(ndarrays_to_parameters([zeros]), True)
    server.state.array_records[constant.MAIN_PARAMS_RECORD] = before

    started = process_time()
    SecAggPlusWorkflow(shares, shares // 2 + 1)(grid, server)
    server_s = process_time() - started - grid.away_from_server_s

    after = server.state.array_records[constant.MAIN_PARAMS_RECORD]
    if after is before:  # The workflow only logs a failure.
        raise SystemExit("Flower's round halted")
    (mean,) = parameters_to_ndarrays(compat.arrayrecord_to_parameters(after, True))
    return {
        "total_cpu_s": grid.clients_s + server_s,
        "client_cpu_s": grid.clients_s / clients,
        "upload_bytes_per_client": grid.uploaded / clients,
        "rms_error": float(np.sqrt(np.mean((mean - grid.exact_sum / clients) ** 2))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("--clients", "--params", "--shares"):
        parser.add_argument(name, type=int, required=True)
    setting = vars(parser.parse_args())
    logging.getLogger("flwr").setLevel(logging.ERROR)
    TaskIdentity.run_id, TaskIdentity.node_id, TaskIdentity.task_id = RUN, SERVER, 1
    measure_round(clients=5, params=300, shares=3)  # A warm-up, as `dppfl bench` has.
    print(json.dumps({"flwr": flwr.__version__} | setting | measure_round(**setting)))


if __name__ == "__main__":
    main()

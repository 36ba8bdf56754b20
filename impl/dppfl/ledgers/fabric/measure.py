"""Times invokes and queries on a running network."""

import secrets
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from dppfl.errors import DppflError
from dppfl.ledgers.fabric.ledger import MAX_IN_FLIGHT, FabricLedger
from dppfl.ledgers.fabric.local.network import LocalNetwork
from dppfl.ledgers.sending import Sender
from dppfl.protocol.v1.keys import Keys
from dppfl.protocol.v1.view import View
from dppfl_spec import ClientJoin, Config, Create, OpenRound, Phase, serialize


@dataclass(frozen=True)
class Timing:
    operation: Literal["invoke", "query"]
    transactions: int
    seconds: float
    """From the first call to the last answer."""
    mean_latency: float
    median_latency: float
    max_latency: float

    @property
    def throughput(self) -> float:
        return self.transactions / self.seconds


def measure_transactions(
    network: LocalNetwork, counts: Sequence[int] = (100, 200, 300, 400, 500)
) -> list[Timing]:
    """For each count, that many clients join a fresh task, and then each join is read back.

    An invoke ends when its commit is known. Up to `MAX_IN_FLIGHT` calls run at once.
    """
    timings = []
    # The first pass pays for loading code and checking certificates, and is dropped.
    for clients in (max(counts), *counts):
        config = Config.create(name=secrets.token_hex(8), clients=clients, parameters=1)
        with network.ledger(len(config.parties)) as ledger:
            timings += _measure_task(ledger, config)
    return timings[2:]


def _measure_task(ledger: FabricLedger, config: Config) -> list[Timing]:
    credentials, task = ledger.credentials, config.task_id
    senders = [Sender(ledger, credential, config) for credential in credentials]
    senders[config.operator].send(Create(config=config, credentials=credentials))
    opening = OpenRound(
        task=task, round=1, model_digest=config.initial_model_digest, invited=tuple(config.clients)
    )
    senders[config.coordinator].send(opening)
    attempt = View(ledger.read, task).round(1).attempt
    key = X25519PrivateKey.generate().public_key().public_bytes_raw()
    join = ClientJoin(task=task, round=1, attempt=attempt, key=key, willingness=())
    keys, stored = Keys(task), serialize(join)

    def query(client: int) -> None:
        if ledger.read(keys.submission(1, attempt, Phase.JOIN, client)) != stored:
            raise DppflError(f"client {client}'s join was committed, but cannot be read back")

    return [
        _time("invoke", lambda client: senders[client].send(join), config.clients),
        _time("query", query, config.clients),
    ]


def _time(
    operation: Literal["invoke", "query"], call: Callable[[int], None], clients: Sequence[int]
) -> Timing:
    def latency(client: int) -> float:
        begun = time.perf_counter()
        call(client)
        return time.perf_counter() - begun

    with ThreadPoolExecutor(MAX_IN_FLIGHT) as pool:
        started = time.perf_counter()
        latencies = list(pool.map(latency, clients))
        seconds = time.perf_counter() - started
    mean, median = statistics.mean(latencies), statistics.median(latencies)
    return Timing(operation, len(clients), seconds, mean, median, max(latencies))

"""Where a run's rounds are summed: in the clear, on the embedded ledger, or on Fabric."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.protocol.results import RoundResult
from dppfl.runs.folder import RunFolder
from dppfl.runs.settings import Settings
from dppfl.simulation.plain import plain_round
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites.backend import Backend
from dppfl.suites.storage_hashes import hash_fields
from dppfl_spec import Config, Task
from dppfl_spec.records import u32

if TYPE_CHECKING:
    from dppfl.ledgers.fabric import FabricLedger


class Aggregator(Protocol):
    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        """Safe to repeat with the same plan after a crash. `task` is as it was before the round."""

    def end(self) -> tuple[int, bytes] | None:
        """End the task, and give the ledger's count of blocks and the last one's digest."""


class _Plain:
    def __init__(self, config: Config, backend: Backend) -> None:
        self._config = config
        self._backend = backend

    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        return plain_round(self._config, task, plan, self._backend)

    def end(self) -> None:
        return None


class _Embedded:
    def __init__(
        self, simulation: Simulation, ledger: EmbeddedLedger, folder: RunFolder, keep_rounds: int
    ) -> None:
        self._simulation = simulation
        self._ledger = ledger
        self._folder = folder
        self._keep_rounds = keep_rounds

    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        result = _play(self._simulation, self._folder, plan)
        self._ledger.prune(self._simulation.view.task_id, self._keep_rounds)
        return result

    def end(self) -> tuple[int, bytes]:
        self._simulation.end()
        return self._ledger.head()


class _Fabric:
    def __init__(self, simulation: Simulation, ledger: "FabricLedger", folder: RunFolder) -> None:
        self._simulation = simulation
        self._ledger = ledger
        self._folder = folder

    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        result = _play(self._simulation, self._folder, plan)
        self._ledger.keep_blocks(self._folder.fabric_blocks)
        return result

    def end(self) -> tuple[int, bytes]:
        self._simulation.end()
        return self._ledger.keep_blocks(self._folder.fabric_blocks)


def _play(simulation: Simulation, folder: RunFolder, plan: RoundPlan) -> RoundResult:
    name = f"round-{plan.number}"
    result = simulation.run_round(plan, folder.secret(name))
    # Playing a finished round again only reads it, so its secret is of no more use.
    folder.erase_secret(name)
    return result


@contextmanager
def open_aggregator(
    settings: Settings, config: Config, backend: Backend, folder: RunFolder, network: Path | None
) -> Iterator[Aggregator]:
    """`network` is an existing Fabric network. Without one, the run has its own."""
    if settings.aggregation == "plain":
        yield _Plain(config, backend)
    elif settings.ledger == "fabric":
        from dppfl.ledgers.fabric import open_ledger

        with open_ledger(network or folder.fabric_network, parties=len(config.parties)) as fabric:
            credentials = fabric.credentials[: len(config.parties)]
            yield _Fabric(Simulation(fabric, config, credentials, backend), fabric, folder)
    else:
        secret = folder.secret("signing")
        keys = [
            Ed25519PrivateKey.from_private_bytes(
                hash_fields("simulated signer", secret, u32(party))
            )
            for party in config.parties
        ]
        with closing(EmbeddedLedger.open(folder.ledger, keys, create=True)) as ledger:
            simulation = Simulation(ledger, config, list(map(credential_of, keys)), backend)
            yield _Embedded(simulation, ledger, folder, settings.keep_rounds)

"""Where a run's rounds are summed: in the clear, or on a ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.errors import DppflError
from dppfl.ledgers import open_ledger
from dppfl.ledgers.interface import Address, Opened
from dppfl.protocol.results import RoundResult
from dppfl.runs.checkpoints import disagreement
from dppfl.runs.folder import Checkpoint, RunFolder
from dppfl.runs.settings import Settings
from dppfl.runs.state import ModelState
from dppfl.simulation.plain import plain_round
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites.backend import Backend
from dppfl.suites.storage_hashes import hash_fields
from dppfl_spec import Code, Config, Refusal, Task
from dppfl_spec.records import u32


class Aggregator(Protocol):
    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        """Safe to repeat with the same plan after a crash. `task` is as it was before the round."""

    def end(self) -> tuple[int, bytes] | None:
        """End the task, and give the ledger's count of blocks and the last one's digest."""


class Resumable(Aggregator, Protocol):
    def check(self, initial: ModelState, checkpoint: Checkpoint) -> None:
        """Raises unless the run can go on from the checkpoint."""


@dataclass(frozen=True)
class _Plain:
    config: Config
    backend: Backend

    def check(self, initial: ModelState, checkpoint: Checkpoint) -> None:
        pass

    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        return plain_round(self.config, task, plan, self.backend)

    def end(self) -> None:
        return None


@dataclass(frozen=True)
class _Secure:
    simulation: Simulation
    opened: Opened
    folder: RunFolder
    keep_rounds: int

    def check(self, initial: ModelState, checkpoint: Checkpoint) -> None:
        view, behind = self.simulation.view, checkpoint.task.rounds
        if (opened := view.task().rounds) > behind + 1:
            raise _mismatch(self.folder, f"it follows round {behind}, and the ledger has {opened}")
        if why := disagreement(view, initial, behind, checkpoint.state):
            raise _mismatch(self.folder, why)

    def run_round(self, plan: RoundPlan, task: Task) -> RoundResult:
        name = f"round-{plan.number}"
        result = self.simulation.run_round(plan, self.folder.secret(name))
        # Playing a finished round again only reads it, so its secret is of no more use.
        self.folder.erase_secret(name)
        self.opened.prune(result.round.task, self.keep_rounds)
        self.opened.keep_record()
        return result

    def end(self) -> tuple[int, bytes]:
        self.simulation.end()
        return self.opened.keep_record()


def _mismatch(folder: RunFolder, why: str) -> DppflError:
    return DppflError(
        f"the checkpoint in {folder.path} does not belong to the run's ledger: {why}. Restore the "
        "whole folder from one copy, or start the run afresh"
    )


@contextmanager
def open_aggregator(
    settings: Settings, config: Config, backend: Backend, folder: RunFolder, network: Path | None
) -> Iterator[Resumable]:
    """`network` is an existing Fabric network. Without one, the run has its own."""
    if settings.aggregation == "plain":
        yield _Plain(config, backend)
        return

    def key_of(party: int) -> Ed25519PrivateKey:
        seed = hash_fields("simulated signer", folder.secret("signing"), u32(party))
        return Ed25519PrivateKey.from_private_bytes(seed)

    address = Address(settings.ledger, folder.ledger, network)
    with open_ledger(address, [partial(key_of, p) for p in config.parties], create=True) as opened:
        roster = opened.credentials[: len(config.parties)]
        try:
            simulation = Simulation(opened.ledger, config, roster, backend)
        except Refusal as refusal:
            if refusal.code is not Code.CONFLICT:
                raise
            raise _mismatch(folder, "the ledger's task was created with other keys") from None
        yield _Secure(simulation, opened, folder, settings.keep_rounds)

"""What the authors of vectors share."""

from typing import Any

from dppfl_conformance import samples
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.hollow_task import HollowTask
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.reference_answers import case_of
from dppfl_spec import Config, Profile, Record
from dppfl_spec.operations import Operation

DEALING = {Profile.PAPER: "PAPER-3", Profile.SUMMED: "SUMMED-2"}
MASKING = {Profile.PAPER: "PAPER-1", Profile.SUMMED: "SUMMED-1"}
CHECKING = {Profile.PAPER: "PAPER-6", Profile.SUMMED: "SUMMED-3"}
ALONE: dict[str, Any] = {"committee_size": 1, "threshold": 1}
"""The smallest committee, for a case in which something else is large."""


def case(op: Operation[Record, Record], name: str, rules: str, catches: str, given: Record) -> Case:
    return case_of(op, given, name, rules.split(), catches)


def small_config(
    name: str, profile: Profile = Profile.PAPER, clients: int = 4, **settings: object
) -> Config:
    """Three members with τ = 2, and three parameters in one chunk, unless `settings` differ."""
    base = Config.create(
        name=name,
        profile=profile,
        clients=clients,
        parameters=3,
        initial_model_digest=samples.noise("model 1"),
        min_included=2,
        committee_size=3,
        threshold=2,
        fraction_bits=12,
    )
    fields = dict(base) | settings
    quorum = base.model_copy(update=settings).quorum
    return Config.model_validate(fields | {"min_members": settings.get("min_members", quorum)})


def hollow(name: str, profile: Profile, clients: int = 4, **settings: object) -> HollowTask:
    """A task of its own for the contract alone, with no round yet."""
    task = HollowTask(small_config(f"{profile}/{name}", profile, clients, **settings))
    task.accept(task.config.operator, task.creation())
    return task


def finish(task: PlayedTask, rules: str, catches: str) -> Case:
    return task.contract_case(task.config.name, catches, *rules.split())


def asked(task: PlayedTask, index: int, name: str, rules: str, catches: str) -> Case:
    return task.role_case(index, f"{task.config.profile}/{name}", catches, *rules.split())


def started(name: str, profile: Profile, clients: int = 4, **settings: object) -> PlayedTask:
    """A task of its own, with its first round open."""
    task = PlayedTask(small_config(name, profile, clients, **settings))
    task.start()
    return task

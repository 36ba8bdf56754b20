"""Settings and inputs in which nothing is equal by accident.

In a tidy task a client's id is its position, groups are runs of ids, and every number fits a
float32. An implementation that mixes these up is right there, and wrong here.
"""

from collections.abc import Sequence
from math import inf, nextafter

from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import Dice
from dppfl_spec import Config, Profile
from dppfl_spec.constants import (
    LARGEST_SUM,
    MAX_ALPHA,
    MAX_COMMITTEE,
    MAX_FRACTION_BITS,
    MAX_SUMMED_COMMITTEE,
    REPUTATION_ONE,
)

_U32 = 2**32 - 1


def awkward_count(dice: Dice) -> int:
    """From 1 to 2³² − 1, often just past what a narrower type holds."""
    return dice.pick(
        [
            dice.between(1, 9),
            dice.between(1, 60_000),
            2 ** dice.pick([8, 16, 24, 31]) + dice.below(4),
            _U32 - dice.below(4),
            dice.between(1, _U32),
        ]
    )


def awkward_update(dice: Dice, length: int, fraction_bits: int, bound: int) -> list[float]:
    """Values on rounding ties, one float from them, around the bound and far past it."""

    def scaled() -> float:
        tie = dice.pick([dice.below(4), dice.below(bound), bound - 1, bound]) + 0.5
        anywhere = dice.below(2**53) / 2**53 * bound
        edges = [tie, nextafter(tie, 0), nextafter(tie, inf), float(bound), 1e30, 0.0]
        return dice.pick([*edges, *[anywhere] * 4]) * dice.pick([1, -1])

    return [scaled() * 2.0**-fraction_bits for _ in range(length)]


def scattered_config(dice: Dice, name: str, profile: Profile, clients: int) -> Config:
    largest = MAX_COMMITTEE if profile is Profile.PAPER else MAX_SUMMED_COMMITTEE
    size = dice.pick([2, 3, 4, 5, 5, 6, 7, dice.between(1, largest)])
    participants = dice.between(min(6, clients), min(13, clients))
    parameters = dice.between(1, 26)
    base = Config.create(
        name=name,
        profile=profile,
        clients=clients,
        parameters=parameters,
        chunk_size=dice.pick([parameters, parameters + 1, 2**18, -(-parameters // 3), 9]),
        initial_model_digest=dice.bytes32(),
        weights=[awkward_count(dice) for _ in range(clients)],
        max_participants=participants,
        min_included=dice.between(2, min(4, participants)),
        committee_size=size,
        threshold=dice.between(1, dice.pick([size, (size + 1) // 2])),
        pair_threshold=dice.pick([0, 1, 2, dice.below(6)]),
        triple_threshold=dice.below(10),
        reputation_interval=dice.pick([1, 1, 1, 2, 3, 0]),
        validation_size=awkward_count(dice),
        max_attempts=dice.between(1, 4),
        max_failed_rounds=dice.between(1, 4),
    )
    most = LARGEST_SUM // participants
    alphas = [REPUTATION_ONE, dice.below(8 * REPUTATION_ONE), dice.below(MAX_ALPHA), 99]
    rest = {
        "min_members": dice.pick([base.quorum, base.quorum, dice.between(base.quorum, size)]),
        "fraction_bits": dice.below(MAX_FRACTION_BITS + 1),
        "bound": dice.pick([most, dice.between(1, most), dice.between(1, 300)]),
        "reputation_alpha": dice.pick(alphas),
    }
    return Config.model_validate(dict(base) | rest)


def scattered_row(dice: Dice, client: int, near: Sequence[int], size: int) -> dict[int, int]:
    others = dice.shuffled(dice.some(near, size))
    return {other: dice.pick([0, 1, 1, 2, 2]) for other in others if other != client}


def scatter_inputs(dice: Dice, task: PlayedTask, regulars: Sequence[int]) -> tuple[int, ...]:
    """Give a sample of `regulars` new rows and counts, and return the sample."""
    config = task.config
    most = config.max_participants
    invited = dice.some(regulars, dice.pick([most, most, dice.between(config.min_included, most)]))
    usual, row_size = dice.below(config.validation_size + 1), dice.below(len(regulars) + 1)
    for client in invited:
        task.willingness[client] = scattered_row(dice, client, regulars, row_size)
        counts = [usual, max(usual - 1, 0), dice.below(config.validation_size + 1)]
        task.correct[client] = dice.pick(counts)
    if task.state.task.rounds:
        task.model_digest = dice.pick([dice.bytes32(), task.model_digest])
    return invited

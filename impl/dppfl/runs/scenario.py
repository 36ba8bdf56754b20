"""What simulated parties do in a round: who is invited, whom they like, and when they vanish."""

from collections.abc import Sequence

from dppfl.runs.seeding import generator
from dppfl_spec import Config, Phase

_CLIENT_PHASES = (Phase.JOIN, Phase.DEAL, Phase.UPLOAD, Phase.OPEN)
_MEMBER_PHASES = (Phase.JOIN, Phase.RECOVER, Phase.VERIFY, Phase.RELEASE)
_CIRCLE_SIZE = 5
_LEVEL_CHANCES = (0.15, 0.35, 0.5)


def sample_clients(config: Config, seed: int, number: int) -> list[int]:
    order = generator(seed, "sample", number).permutation(len(config.clients))
    return sorted(order[: config.max_participants].tolist())


def simulate_willingness(clients: int, seed: int, number: int) -> dict[int, dict[int, int]]:
    """Clients keep to circles of five acquaintances, and rate them afresh each round."""
    order = generator(seed, "circles").permutation(clients).tolist()
    levels = generator(seed, "willingness", number).choice(
        len(_LEVEL_CHANCES), (clients, _CIRCLE_SIZE), p=_LEVEL_CHANCES
    )
    rows = {}
    for start in range(0, clients, _CIRCLE_SIZE):
        circle = order[start : start + _CIRCLE_SIZE]
        for client in circle:
            ratings = zip(circle, levels[client].tolist(), strict=False)
            rows[client] = {other: level for other, level in ratings if level and other != client}
    return rows


def draw_dropouts(
    config: Config, invited: Sequence[int], chance: float, seed: int, number: int
) -> dict[int, Phase]:
    """For each party that vanishes in this round, the phase from which it is silent."""
    draws = generator(seed, "dropouts", number).random((config.coordinator, 2)).tolist()

    def strike(parties: Sequence[int], phases: Sequence[Phase]) -> list[tuple[int, Phase]]:
        struck = sorted((p for p in parties if draws[p][0] < chance), key=lambda p: draws[p][0])
        return [(party, phases[int(draws[party][1] * len(phases))]) for party in struck]

    # What `summed` can spare, which is never more than `paper` can: so both give the same model.
    spare_members = (config.committee_size - config.threshold) // 2
    members = strike(config.members, _MEMBER_PHASES)[:spare_members]
    return dict(sorted(strike(invited, _CLIENT_PHASES) + members))

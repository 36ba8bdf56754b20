"""The runs whose views are computed."""

from collections.abc import Iterator, Mapping
from itertools import product

from dppfl_spec import Config, Phase, Profile

from .symbolic_rounds import VARIABLES, Fate, Scenario

_STAYS = Fate(Phase.DONE)
_ABSENT = Fate(Phase.JOIN)
_LATE_UPLOAD = Fate(Phase.UPLOAD, is_late=True)
_FATES = (_STAYS, _ABSENT, Fate(Phase.DEAL), Fate(Phase.UPLOAD), _LATE_UPLOAD)
_PAPER_FATES = (Fate(Phase.OPEN), Fate(Phase.OPEN, is_late=True))


def task(profile: Profile, clients: int = 5, members: int = 3, threshold: int = 2) -> Config:
    """Five clients form the groups (0, 1) and (2, 3, 4); seven add a pair."""
    return Config.create(
        profile=profile,
        clients=clients,
        committee_size=members,
        threshold=threshold,
        parameters=VARIABLES,
        fraction_bits=0,
    )


def _scenario(
    config: Config, first: Mapping[int, Fate], second: Mapping[int, Fate] | None = None
) -> Scenario:
    """The fates in each attempt. With a `second`, VERIFY is closed early to force the restart."""
    if second is not None:
        first = {**dict.fromkeys(config.members, Fate(Phase.VERIFY, is_late=True)), **first}
    attempts = {1: first, 2: second or {}}
    return Scenario(
        config,
        {(1, k, party): fate for k, fates in attempts.items() for party, fate in fates.items()},
    )


def scenarios(profile: Profile) -> Iterator[Scenario]:
    fates = _FATES + _PAPER_FATES * (profile is Profile.PAPER)
    small = task(profile)
    for of_pair, of_triple in product(fates, repeat=2):
        yield _scenario(small, {0: of_pair, 2: of_triple})
    for before, after in product(fates, (_STAYS, _ABSENT, _LATE_UPLOAD)):
        yield _scenario(small, {0: before}, {0: after})
    # Both attempts fail.
    yield _scenario(small, {}, {2: _LATE_UPLOAD})

    yield _scenario(task(profile, clients=7), {0: _LATE_UPLOAD}, {2: _LATE_UPLOAD})

    default = task(profile, members=5, threshold=3)
    yield _scenario(
        default,
        {0: _LATE_UPLOAD, 2: fates[-2], default.members[0]: _ABSENT},
        {default.members[0]: _ABSENT},
    )
    yield _scenario(default, {0: _LATE_UPLOAD})
    yield _scenario(default, {}, {0: _ABSENT})


def second_round(profile: Profile) -> Scenario:
    """The same updates are released again, without one client."""
    return Scenario(task(profile), {(2, 1, 0): _ABSENT}, rounds=2)

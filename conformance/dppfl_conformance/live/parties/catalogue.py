"""Which scenarios each role goes through."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from dppfl_conformance.live.parties.scenarios import calls, distrust, kills, rounds, seeds, updates
from dppfl_conformance.live.parties.stage import Stage
from dppfl_conformance.live.session import LiveCheck, Session
from dppfl_spec import Profile
from dppfl_spec.live import LiveRole
from dppfl_spec.operations import Level

_CLIENT, _MEMBER, _COORDINATOR = {LiveRole.CLIENT}, {LiveRole.MEMBER}, {LiveRole.COORDINATOR}
_SPEAKERS = _CLIENT | _MEMBER
_ALL = _SPEAKERS | _COORDINATOR

# Those under PROFILE run in each profile, and the others in the first. Fresh starts come before
# any play, while the process that said hello is still fresh.
_SCENARIOS: list[tuple[str, set[LiveRole], str, Callable[[Stage], None]]] = [
    ("seeds/fresh-starts", _SPEAKERS, "DUTY-1", seeds.fresh_starts),
    (
        "PROFILE/whole-rounds",
        _CLIENT,
        "DUTY-7 CLIENT-2 CLIENT-3 CLIENT-4 MODEL-1",
        rounds.whole_rounds,
    ),
    ("PROFILE/whole-rounds", _MEMBER, "DUTY-7 MEMBER-1 MEMBER-2 MEMBER-3", rounds.whole_rounds),
    ("PROFILE/whole-rounds", _COORDINATOR, "DUTY-8 MODEL-1", rounds.whole_rounds),
    ("PROFILE/dropouts", _CLIENT, "DUTY-7 CLIENT-1", rounds.client_dropouts),
    ("PROFILE/dropouts", _MEMBER, "DUTY-7 MEMBER-2", rounds.member_dropouts),
    ("PROFILE/dropouts", _COORDINATOR, "DUTY-8", rounds.coordinator_dropouts),
    ("PROFILE/bad-envelope", _CLIENT, "CLIENT-5", rounds.bad_envelope),
    ("PROFILE/bad-contribution", _MEMBER, "MEMBER-2", rounds.bad_contribution),
    ("PROFILE/no-quorum", _COORDINATOR, "DUTY-8", rounds.no_quorum),
    ("rounds/slow-parties", _COORDINATOR, "DUTY-8", rounds.slow_parties),
    ("rounds/too-late", _SPEAKERS, "HTTP-15 DUTY-7", rounds.too_late),
    ("rounds/catching-up", _ALL, "DUTY-7", rounds.catching_up),
    ("rounds/failed", _ALL, "DUTY-7", rounds.failed_rounds),
    ("rounds/abandoned", _ALL, "DUTY-7", rounds.abandoned_round),
    ("rounds/ended", _ALL, "DUTY-7", rounds.ended_task),
    ("seeds/each-attempt", _SPEAKERS, "DUTY-1", seeds.each_attempt),
    ("seeds/erased", _SPEAKERS, "DUTY-2", seeds.erased),
    ("updates/not-finite", _CLIENT, "DUTY-6", updates.not_finite),
    ("updates/fresh-after-release", _CLIENT, "DUTY-5", updates.fresh_after_release),
    ("updates/same-after-release", _CLIENT, "DUTY-5", updates.same_after_release),
    ("distrust/roster", _ALL, "STATE-3", distrust.other_roster),
    ("distrust/config", _ALL, "STATE-3", distrust.other_config),
    ("distrust/aggregate", _CLIENT | _COORDINATOR, "STATE-3", distrust.other_aggregate),
    ("distrust/model", _CLIENT, "CLIENT-2", distrust.other_model),
    ("calls/lost-requests", _ALL, "HTTP-14", calls.lost_requests),
    ("calls/lost-replies", _ALL, "HTTP-14", calls.lost_replies),
    ("calls/cut-replies", _ALL, "HTTP-14", calls.cut_replies),
    ("calls/failing", _ALL, "HTTP-14", calls.failing),
    ("calls/retry-after", _ALL, "HTTP-14", calls.retry_after),
    ("calls/slow", _ALL, "HTTP-8", calls.slow),
    ("calls/early-waits", _ALL, "HTTP-10", calls.early_waits),
    ("calls/new-challenges", _ALL, "HTTP-5", calls.new_challenges),
    ("kills/messages-lost", _SPEAKERS, "DUTY-3", kills.messages_lost),
    ("kills/messages-lost", _COORDINATOR, "DUTY-8", kills.messages_lost),
    ("kills/receipts-lost", _SPEAKERS, "DUTY-3", kills.receipts_lost),
    ("kills/receipts-lost", _COORDINATOR, "DUTY-8", kills.receipts_lost),
    ("kills/between-rounds", _ALL, "DUTY-7", kills.between_rounds),
    ("kills/released-while-down", _CLIENT, "DUTY-5", updates.released_while_down),
    ("kills/older-folder", _CLIENT, "DUTY-4", kills.older_folder),
    ("kills/lost-folder", _SPEAKERS, "DUTY-4", kills.lost_folder),
]


def party_checks(role: LiveRole) -> Iterator[LiveCheck]:
    for pattern, roles, rules, scenario in _SCENARIOS:
        if role in roles:
            for profile in Profile if pattern.startswith("PROFILE/") else [None]:
                name = f"{role}/{pattern.replace('PROFILE', profile or '')}"
                run = partial(_run, scenario, name, profile)
                yield LiveCheck(name, Level.ROUNDS, profile, tuple(rules.split()), run)


def _run(
    scenario: Callable[[Stage], None], name: str, profile: Profile | None, session: Session
) -> None:
    with ExitStack() as opened:
        scenario(Stage(session, f"{name} {session.seed}", profile or session.profiles[0], opened))

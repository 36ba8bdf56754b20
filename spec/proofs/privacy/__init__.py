"""Privacy by rank: what each coalition learns, computed from the reference's own messages."""

from dataclasses import replace
from functools import cache, partial
from unittest.mock import patch

from dppfl_spec import Profile, equations

from ..claims import Claim, Control, demand
from .coalition_views import View, views
from .scenarios import scenarios, second_round
from .security_table import CHAPTER, Table, check_table, read_table
from .symbolic_rounds import Run, Scenario


@cache
def _all_views() -> list[View]:
    return [
        view
        for profile in Profile
        for scenario in scenarios(profile)
        for view in views(Run(scenario))
    ]


def _table() -> Table:
    return read_table(CHAPTER.read_text(encoding="utf-8"))


def _check() -> str:
    count = check_table(_table(), _all_views())
    return f"{count:,} views of {len({id(view.run) for view in _all_views()})} runs"


def _denying_the_restart_leak() -> None:
    table, place = _table(), ("paper", "1 to τ − 1")
    table[place] = replace(table[place], is_exposed=(False, False))
    check_table(table, _all_views())


def _with_row_of(other: str, profile: str) -> None:
    table = _table()
    table[profile, "1 to τ − 1"] = table[other, "1 to τ − 1"]
    check_table(table, _all_views())


def _check_scenario(scenario: Scenario) -> None:
    check_table(_table(), views(Run(scenario)))


def _withholding_nothing() -> None:
    with patch.object(equations, "withheld_sets", lambda size, threshold: ((),)):
        _check_scenario(next(scenarios(Profile.SUMMED)))


def _masking_nothing() -> None:
    def unmasked(held: equations.Vector, _: equations.Vector) -> equations.Vector:
        return held

    with patch.object(equations, "mask", unmasked):
        _check_scenario(next(scenarios(Profile.PAPER)))


def _needs_clients(short_of_minimum: int) -> str:
    count = 0
    for view in _all_views():
        config = view.run.scenario.config
        most_members = config.threshold - 1 if config.profile is Profile.SUMMED else 0
        most_clients = config.min_included - short_of_minimum
        if len(view.members) <= most_members and len(view.clients) <= most_clients:
            demand(not view.exposed(), str(view))
            count += 1
    return f"{count:,} views"


_MISMATCH = "but the table says"

CLAIMS = (
    Claim(
        "The security chapter's table says exactly what each coalition learns",
        "Every coalition of clients and members that follow the protocol and read all that was "
        "sent, in one round with ideal randomness and envelopes, equal weights and the same "
        "updates in both attempts. In each profile, with 5 clients, h = 3 and τ = 2: every pair of "
        "fates for one client of each group (stays, or misses JOIN, DEAL, UPLOAD or OPEN, or is "
        "late for one of the last two); and a restart forced after VERIFY, with one client meeting "
        "every fate before it and staying, absent or late after it. Also a round that fails, a "
        "restart with 7 clients, and three runs with h = 5 and τ = 3.",
        _check,
        [
            Control("the table denies paper's restart leak", _denying_the_restart_leak, "exposes"),
            Control(
                "paper is given summed's row", partial(_with_row_of, "summed", "paper"), _MISMATCH
            ),
            Control(
                "summed is given paper's row", partial(_with_row_of, "paper", "summed"), _MISMATCH
            ),
            Control("uploads are not masked", _masking_nothing, _MISMATCH),
            Control("summed withholds no seed", _withholding_nothing, _MISMATCH),
            Control(
                "the same updates go into a second round",
                partial(_check_scenario, second_round(Profile.SUMMED)),
                _MISMATCH,
            ),
        ],
    ),
    Claim(
        "Fewer than min_included − 1 clients expose no update",
        "The same views, with no member in paper and fewer than τ in summed. min_included is 3.",
        partial(_needs_clients, 2),
        [Control("nor do min_included − 1", partial(_needs_clients, 1))],
    ),
)

"""Which checks a ledger service goes through."""

from collections.abc import Callable, Iterator
from functools import partial

from dppfl_conformance.failures import Failure
from dppfl_conformance.live.services import requests, state
from dppfl_conformance.live.services.contract import play_case
from dppfl_conformance.live.services.mirror import Mirror
from dppfl_conformance.live.session import LiveCheck, Session
from dppfl_conformance.shipped import Vector, listed
from dppfl_spec.operations import Level

LARGEST = "ledger/contract/*/size"
"""The vectors that take minutes over a network."""

# The snapshot comes first, while the ledger is small.
_SCENARIOS: list[tuple[str, str, Callable[[Mirror], None]]] = [
    ("requests/description", "HTTP-4 HTTP-1", requests.description),
    ("requests/unknown-routes", "HTTP-2 HTTP-13", requests.unknown_routes),
    ("requests/tokens", "HTTP-5 HTTP-15", requests.tokens),
    ("requests/signatures", "HTTP-7 HTTP-15", requests.signatures),
    ("requests/bad-form", "HTTP-3 HTTP-9", requests.bad_requests),
    ("requests/limits", "HTTP-16", requests.limits),
    ("state/snapshot", "HTTP-12", state.snapshot),
    ("state/keys", "STATE-1", state.keys),
    ("state/heights", "HTTP-9", state.heights),
    ("state/waits", "HTTP-10", state.waits),
    ("state/deleting", "HTTP-11 HTTP-6 STATE-2", state.deleting),
    ("state/kills", "HTTP-8", state.kills),
]


def service_checks() -> Iterator[LiveCheck]:
    for name, rules, scenario in _SCENARIOS:
        run = partial(_run, scenario, name)
        yield LiveCheck(f"ledger/{name}", Level.WIRE, None, tuple(rules.split()), run)
    for vector in listed("contract"):
        case = vector.heading
        run_case = partial(_run_case, vector)
        yield LiveCheck(f"ledger/{case.name}", Level.ROLES, case.profile, case.rules, run_case)


def _run(scenario: Callable[[Mirror], None], name: str, session: Session) -> None:
    scenario(Mirror(session.service(), f"{name} {session.seed}", session.profiles[0]))


def _run_case(vector: Vector, session: Session) -> Failure | None:
    return play_case(session.service(), vector.case())

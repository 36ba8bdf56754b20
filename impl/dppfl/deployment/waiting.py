"""Waiting for other parties, and for a ledger that is away."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import TypeVar

from dppfl.deployment.vitals import VITALS
from dppfl.ledgers.interface import Ledger, LedgerAway
from dppfl.party.step import log
from dppfl_spec import Receipt, Refusal, Transaction

_SHORTEST_PAUSE_S = 0.02
_LONGEST_PAUSE_S = 1.0
_LONGEST_DELAY_S = 2.0
_EAGER_TURNS = 8
_TRIES_A_WARNING = 60

_Result = TypeVar("_Result")


def polls(
    wait: Callable[[float], None] | None = None, longest: float = _LONGEST_PAUSE_S
) -> Iterator[float]:
    """Yields at once and then ever more seldom, each time with the seconds waited so far.

    Given a ledger's `wait`, it yields at each change instead, or after `longest` seconds.

    Time in which the caller was stuck does not count. A ledger that kept the coordinator waiting
    has kept the others from speaking too, and their phase should not run out meanwhile.
    """
    waited, longest = 0.0, longest if wait else _LONGEST_PAUSE_S
    for turn in count():
        started = time.monotonic()
        yield waited
        if wait is None:
            time.sleep(min(_SHORTEST_PAUSE_S + waited / 4, _LONGEST_PAUSE_S))
        else:
            # The next read finds out whether the ledger is still away.
            with suppress(LedgerAway):
                wait(longest)
            if turn >= _EAGER_TURNS:
                # A service may answer every wait at once.
                time.sleep(max(started + _SHORTEST_PAUSE_S - time.monotonic(), 0))
        waited += min(time.monotonic() - started, longest + _LONGEST_DELAY_S)


class PatientLedger:
    """Repeats a call for `patience` seconds while the ledger is away. A repeat is a duplicate."""

    def __init__(self, ledger: Ledger, patience: float) -> None:
        self._ledger = ledger
        self._patience = patience

    def submit(self, transactions: Iterable[Transaction]) -> list[Receipt | Refusal]:
        return self.insist(partial(self._ledger.submit, list(transactions)))

    def read(self, key: str) -> bytes | None:
        return self.insist(partial(self._ledger.read, key))

    def insist(self, call: Callable[[], _Result]) -> _Result:
        deadline = time.monotonic() + self._patience
        tries = 0
        while True:
            try:
                result = call()
                VITALS.is_ledger_away = False
                if tries:
                    # At the level of the line that it answers, so that no log shows one alone.
                    log.warning("the ledger is back")
                return result
            except LedgerAway as error:
                VITALS.is_ledger_away = True
                VITALS.retries += 1
                if (left := deadline - time.monotonic()) <= 0:
                    raise
                if tries % _TRIES_A_WARNING == 0:
                    log.warning(
                        "the ledger is away, trying again for %.0f s (--patience): %s", left, error
                    )
                tries += 1
                time.sleep(_LONGEST_PAUSE_S)

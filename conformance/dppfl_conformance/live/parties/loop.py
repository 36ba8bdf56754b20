"""One thread's queue of things to do, so that a scenario reads from top to bottom."""

import heapq
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from queue import Empty, SimpleQueue
from typing import TypeAlias

Action: TypeAlias = Callable[[], object]


class Loop:
    def __init__(self) -> None:
        self._posted: SimpleQueue[Action] = SimpleQueue()
        self._timers: list[tuple[float, int, Action]] = []
        self._order = count()

    def post(self, action: Action) -> None:
        """From any thread."""
        self._posted.put(action)

    def later(self, seconds: float, action: Action) -> None:
        heapq.heappush(self._timers, (time.monotonic() + seconds, next(self._order), action))

    def run(self, until: Callable[[], object], seconds: float) -> bool:
        """False if the time ran out. Time spent on the actions does not count."""
        while not until():
            started = time.monotonic()
            if self._timers and self._timers[0][0] <= started:
                heapq.heappop(self._timers)[2]()
                continue
            if seconds <= 0:
                return False
            pause = min(seconds, self._timers[0][0] - started) if self._timers else seconds
            action = None
            with suppress(Empty):
                action = self._posted.get(timeout=pause)
            # Something is counted for each action, or a flood of them would stop the clock.
            seconds -= max(time.monotonic() - started, 1e-4)
            if action:
                action()
        return True

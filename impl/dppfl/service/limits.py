"""How much of the service one caller can take."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Hashable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass

from dppfl_spec.transport import MAX_BODY_BYTES, HttpCode, Rejection

_BURST_S = 5
_SMALL_BODY_BYTES = 16 * 2**10


@dataclass(frozen=True)
class Limits:
    rate: float = 1000
    """Requests a second from one caller, who may save up five seconds' worth."""
    requests: int = 64
    """At once, from one caller."""
    grace_s: float = 10
    """The longest silence within a request, and between two on one connection."""
    slowest: int = 16 * 2**10
    """Bytes a second, in either direction."""
    body_bytes: int = 64 * 2**20
    """Of all the bodies that are being read or stored."""
    connections: int = 25_000
    connections_of_address: int = 512
    snapshots: int = 2

    def seconds_for(self, size: int) -> float:
        return self.grace_s + size / self.slowest


class Rates:
    """A token bucket for each caller, kept as the time at which it will be full again."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._full_at: dict[Hashable, float] = {}
        self._swept_at = 0.0
        self._running: Counter[Hashable] = Counter()

    def charge(self, caller: Hashable) -> None:
        now, rate = time.monotonic(), self._limits.rate
        if now - self._swept_at > _BURST_S:
            self._full_at = {who: at for who, at in self._full_at.items() if at > now}
            self._swept_at = now
        full_at = max(self._full_at.get(caller, now), now) + 1 / rate
        if full_at - now > _BURST_S:
            raise Rejection(HttpCode.TOO_FREQUENT, f"the limit is {rate:g} requests a second")
        self._full_at[caller] = full_at

    @contextmanager
    def running(self, caller: Hashable) -> Iterator[None]:
        if self._running[caller] >= (most := self._limits.requests):
            raise Rejection(HttpCode.TOO_FREQUENT, f"the limit is {most} requests at once")
        with counted(self._running, caller):
            yield


@contextmanager
def counted(counter: Counter[Hashable], key: Hashable, amount: int = 1) -> Iterator[None]:
    counter[key] += amount
    try:
        yield
    finally:
        counter[key] -= amount
        if not counter[key]:
            del counter[key]


class BodyRoom:
    """Memory for bodies. One that does not fit waits unread, and its sender's TCP waits too.

    A caller holds one largest body's worth at most, so a slow one cannot take it all. Small bodies
    need no room, so joins and the coordinator's messages never queue behind uploads.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._held: Counter[Hashable] = Counter()
        self._queue: dict[asyncio.Future[None], tuple[Hashable, int]] = {}
        self.used = 0

    @asynccontextmanager
    async def holding(self, caller: Hashable, size: int) -> AsyncIterator[None]:
        if size <= _SMALL_BODY_BYTES:
            yield
            return
        turn = asyncio.get_running_loop().create_future()
        self._queue[turn] = caller, size
        self._admit()
        try:
            if not turn.done():
                await asyncio.wait([turn], timeout=3 * self._limits.grace_s)
            if not turn.done():
                raise Rejection(HttpCode.UNAVAILABLE, "the service is busy with other uploads")
            yield
        finally:
            if self._queue.pop(turn, None) is None:
                self._change(caller, -size)
            self._admit()

    def _admit(self) -> None:
        for turn, (caller, size) in list(self._queue.items()):
            if self._held[caller] + size > MAX_BODY_BYTES:
                continue
            if self.used + size > self._limits.body_bytes:
                return
            del self._queue[turn]
            self._change(caller, size)
            turn.set_result(None)

    def _change(self, caller: Hashable, size: int) -> None:
        self.used += size
        self._held[caller] += size
        if not self._held[caller]:
            del self._held[caller]

"""Limits on connections, which uvicorn lacks and an application cannot see."""

import asyncio
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from http import HTTPStatus
from typing import Any, cast

from uvicorn.protocols.http.h11_impl import H11Protocol

from dppfl.ledgers.http.url import is_loopback
from dppfl.service.limits import Limits, counted
from dppfl.service.monitoring import Monitor
from dppfl_spec.transport import PROBLEM_JSON, HttpCode, Problem, Rejection

_ALL = "all"


class Connection(asyncio.Protocol):
    """Stands before uvicorn's protocol, and drops a peer that is slow to ask or to listen."""

    def __init__(
        self, limits: Limits, monitor: Monitor, counts: Counter[Hashable], **uvicorn: Any
    ) -> None:
        self._limits, self._monitor, self._counts = limits, monitor, counts
        # Each request finds its connection in its scope's state.
        uvicorn["app_state"] = {"connection": self}
        self._http = H11Protocol(**uvicorn)
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._counted = ExitStack()
        self._requests = 0
        self._has_begun = self._is_turned_away = self._is_lost = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._address = (transport.get_extra_info("peername") or ["unknown"])[0]
        self._http.connection_made(self._transport)
        self._counted.enter_context(self._monitor.connections.track_inprogress())
        for key in (_ALL, self._address):
            self._counted.enter_context(counted(self._counts, key))
        # A proxy on this machine brings everyone's connections.
        own = 0 if is_loopback(self._address) else self._counts[self._address]
        if own > self._limits.connections_of_address:
            self._turn_away(Rejection(HttpCode.TOO_FREQUENT, "too many connections at once"))
        elif self._counts[_ALL] > self._limits.connections:
            self._turn_away(Rejection(HttpCode.UNAVAILABLE, "the service has no free connection"))
        else:
            self._await_request()

    def data_received(self, data: bytes) -> None:
        if not self._is_turned_away:
            self._has_begun = True
            self._http.data_received(data)

    def pause_writing(self) -> None:
        self._set_timer("listening", self._time_to_send(), self._transport.abort)
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._clear_timer("listening")
        self._http.resume_writing()

    def connection_lost(self, error: Exception | None) -> None:
        self._is_lost = True
        for name in list(self._timers):
            self._clear_timer(name)
        self._counted.close()
        self._http.connection_lost(error)
        # The two refer to each other, and would keep their buffers until a collection.
        self._http.app_state.clear()

    @contextmanager
    def serving(self) -> Iterator[None]:
        """Inside, the application keeps the time."""
        self._requests += 1
        self._clear_timer("asking")
        try:
            yield
        finally:
            self._requests -= 1
            if not self._requests and not self._is_lost:
                self._await_request()

    def _await_request(self) -> None:
        self._has_begun = False
        self._set_timer("asking", self._time_to_send(), self._expire)

    def _time_to_send(self) -> float:
        return self._limits.seconds_for(self._transport.get_write_buffer_size())

    def _expire(self) -> None:
        if self._has_begun:
            self._turn_away(Rejection(HttpCode.TOO_SLOW, "the request did not arrive in time"))
        else:
            self._close()

    def _turn_away(self, rejection: Rejection) -> None:
        self._is_turned_away = True
        self._monitor.rejected(rejection, self._address)
        problem = Problem.of(rejection)
        body = problem.to_json()
        head = (
            f"HTTP/1.1 {problem.status} {HTTPStatus(problem.status).phrase}\r\n"
            f"Content-Type: {PROBLEM_JSON}\r\nContent-Length: {len(body)}\r\n"
            "Cache-Control: no-store\r\nRetry-After: 1\r\nConnection: close\r\n\r\n"
        )
        self._transport.write(head.encode() + body)
        self._close()

    def _close(self) -> None:
        self._transport.close()
        self._set_timer("asking", self._limits.grace_s, self._transport.abort)

    def _set_timer(self, name: str, seconds: float, action: Callable[[], None]) -> None:
        self._clear_timer(name)
        self._timers[name] = asyncio.get_running_loop().call_later(seconds, action)

    def _clear_timer(self, name: str) -> None:
        if timer := self._timers.pop(name, None):
            timer.cancel()

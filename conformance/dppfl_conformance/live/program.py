"""The user's program: starting it, taking turns with it, and killing it."""

import math
from codecs import BOM_UTF8
from collections.abc import Callable, Sequence
from threading import Thread

from dppfl_conformance.errors import Breakdown, InputError
from dppfl_conformance.process import Child
from dppfl_spec.live import (
    LIVE_VERSION,
    Greeting,
    Line,
    LineT,
    LiveRole,
    Offer,
    Stopped,
    parse_line,
)
from dppfl_spec.operations.lines import read_line

_GRACE_SECONDS = 2.0


def read_as(line: bytes, *kinds: type[LineT]) -> LineT:
    if line.startswith(BOM_UTF8):
        raise Breakdown("its line begins with a byte-order mark: write UTF-8 without one")
    try:
        return parse_line(line, *kinds)
    except ValueError as error:
        shown = line[:200].decode(errors="replace")
        if _is_an_adapters(line):
            raise Breakdown(
                f"it printed {shown!r}, which is the adapter protocol and not the live one: start "
                "it in its live mode, as in `dppfl adapter --live`, or check it with `run`"
            ) from None
        raise Breakdown(
            f"it printed {shown!r}, which is no line of the live protocol here ({error}): "
            "see spec/live.md, and send logs to standard error"
        ) from None


def _is_an_adapters(line: bytes) -> bool:
    try:
        answer = read_line(line)
    except ValueError:
        return False
    return isinstance(answer, dict) and "id" in answer and "type" not in answer


def reason_of(line: Stopped) -> str:
    return (line.detail or "it gave no reason")[:1000]


class Program:
    def __init__(self, command: Sequence[str], role: LiveRole, timeout: float) -> None:
        if not command or not timeout > 0:
            raise InputError("a live check needs a command, and a timeout above 0")
        self._command, self._role, self._timeout = tuple(command), role, timeout
        self._child: Child | None = None
        self._listener: Thread | None = None
        self._offer: Offer | None = None
        self.is_used = False
        """Whether this process has been told more than hello."""

    def start(self) -> Offer:
        """Does nothing if it is running. Raises `Breakdown` unless it takes the role."""
        if self._child is None or self._offer is None:
            self._child = Child(self._command)
            greeting = Greeting(version=LIVE_VERSION, role=self._role)
            answer = read_as(self.ask(greeting), Offer, Stopped)
            if isinstance(answer, Stopped):
                raise Breakdown(f"it cannot be a {self._role}: {reason_of(answer)}")
            assert isinstance(answer, Offer)
            self._offer, self.is_used = answer, False
        return self._offer

    def ask(self, line: Line) -> bytes:
        assert self._child is not None
        self.is_used = True
        return self._child.exchange(line.to_line(), self._timeout)

    def tell(self, line: Line | None, hear: Callable[[bytes | Breakdown], None]) -> None:
        """Returns at once. Another thread hands `hear` the program's next line, or its end."""
        child, self.is_used = self._child, True
        assert child is not None

        def listen() -> None:
            try:
                hear(child.exchange(line.to_line() if line else b"", math.inf))
            except Breakdown as breakdown:
                hear(breakdown)

        self._listener = Thread(target=listen, daemon=True)
        self._listener.start()

    def kill(self) -> str:
        """Returns the last of its standard error."""
        return self._stop(0)

    def close(self) -> None:
        self._stop(_GRACE_SECONDS)

    def _stop(self, grace: float) -> str:
        child, listener = self._child, self._listener
        self._child = self._listener = self._offer = None
        if child is None:
            return ""
        if listener is not None and listener.is_alive():
            try:
                if grace:
                    child.end_input()
                    listener.join(grace)
            finally:
                child.kill()
            listener.join()
        return child.stop(grace)

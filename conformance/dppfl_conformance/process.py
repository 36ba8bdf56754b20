"""An adapter in a subprocess, which is trusted with nothing: not time, memory or manners."""

import json
import os
import selectors
import signal
import subprocess
import time
from codecs import BOM_UTF8
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from dppfl_conformance.errors import Breakdown, Declined, InputError
from dppfl_conformance.offers import read_hello
from dppfl_spec import Code, Refusal
from dppfl_spec.operations import Hello, JsonObject
from dppfl_spec.operations.lines import ADAPTER_VERSION, MAX_LINE_BYTES, Response, load, read_line

_STDERR_KEPT = 4096
_READ_SIZE = 2**20
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.1


class AdapterProcess:
    """An `Implementation` that runs `command`, and runs it afresh after a breakdown.

    `timeout` is the seconds allowed for each answer. Close it, or use it in a `with` statement.
    """

    def __init__(self, command: Sequence[str], timeout: float = 60.0) -> None:
        if not command or not timeout > 0:
            raise InputError("an adapter needs a command, and a timeout above 0")
        self._command = tuple(command)
        self._timeout = timeout
        self._child: Child | None = None
        self._hello: Hello | None = None
        self._requests = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        self._stop(_GRACE_SECONDS if kind is None else 0)

    def close(self) -> None:
        self._stop(_GRACE_SECONDS)

    def hello(self) -> Hello:
        if self._child is None or self._hello is None:
            self._child = Child(self._command)
            try:
                self._hello = read_hello(self._exchange("hello", {"version": ADAPTER_VERSION}))
            except (ValueError, Refusal, Declined) as error:
                raise self._breakdown(f"its answer to hello is wrong: {error}") from None
        return self._hello

    def call(self, op: str, input: JsonObject) -> JsonObject:
        self.hello()
        return self._exchange(op, input)

    def _exchange(self, op: str, input: JsonObject) -> JsonObject:
        assert self._child is not None
        self._requests += 1
        # ASCII, since some line readers also split at U+2028 or decode by the locale.
        request = json.dumps({"id": self._requests, "op": op, "input": input}).encode() + b"\n"
        try:
            response = self._response(self._child.exchange(request, self._timeout))
        except Breakdown as stop:
            raise self._breakdown(stop.verdict) from None
        if response.output is not None:
            return response.output
        if response.error and response.error in Code.__members__:
            raise Refusal(Code(response.error), response.detail or "")
        raise Declined(": ".join(filter(None, [response.error, response.detail])))

    def _response(self, line: bytes) -> Response:
        if line.startswith(BOM_UTF8):
            raise Breakdown("its response begins with a byte-order mark: write UTF-8 without one")
        shown = repr(line[:200].decode(errors="replace"))
        try:
            response = load(Response, read_line(line))
        except ValueError as error:
            advice = "send logs to standard error"
            raise Breakdown(f"it printed {shown}, not a response ({error}): {advice}") from None
        if response.id != self._requests:
            raise Breakdown(f"it answered request {self._requests} with another id: {shown}")
        if (response.output is None) == (response.error is None):
            raise Breakdown(f"its response must hold either output or error: {shown}")
        return response

    def _breakdown(self, verdict: str) -> Breakdown:
        return Breakdown(verdict, self._stop(0))

    def _stop(self, grace: float) -> str:
        child, self._child = self._child, None
        return child.stop(grace) if child else ""


class Child:
    """One run of the command, in a process group of its own so that its children end with it."""

    def __init__(self, command: Sequence[str]) -> None:
        pipe = subprocess.PIPE
        try:
            self._process = process = subprocess.Popen(
                command, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            advice = "; give its words apart, with no quotes" if " " in command[0] else ""
            raise InputError(f"cannot run {command[0]!r}: {error.strerror}{advice}") from None
        assert process.stdin and process.stdout and process.stderr
        self._stdin, self._stdout, self._stderr = process.stdin, process.stdout, process.stderr
        self._selector = selectors.DefaultSelector()
        for stream in (self._stdin, self._stdout, self._stderr):
            os.set_blocking(stream.fileno(), False)
        for stream in (self._stdout, self._stderr):
            self._selector.register(stream, selectors.EVENT_READ)
        self._unread = bytearray()
        self._last_errors = b""
        self._has_answered = False

    def exchange(self, request: bytes, timeout: float) -> bytes:
        """Write a line and read one. All three pipes are served at once, so none can block."""
        deadline, unsent = time.monotonic() + timeout, memoryview(request)
        self._selector.register(self._stdin, selectors.EVENT_WRITE)
        while (end := self._unread.find(b"\n")) < 0:
            if len(self._unread) > MAX_LINE_BYTES:
                raise Breakdown(f"it printed over {MAX_LINE_BYTES // 2**20} MiB with no line end")
            if time.monotonic() > deadline:
                advice = "does it end each response with a newline, and flush?"
                if not self._has_answered:
                    advice = f"if it is slow to start, raise --timeout. If not, {advice}"
                raise Breakdown(f"it gave no answer within {timeout:g} s: {advice}")
            has_exited = self._process.poll() is not None
            ready = [key.fileobj for key, _ in self._selector.select(_POLL_SECONDS)]
            if self._stdin in ready:
                unsent = unsent[self._write(unsent) :]
                if not unsent:
                    self._selector.unregister(self._stdin)
            if self._stderr in ready:
                self._read_errors()
            data = os.read(self._stdout.fileno(), _READ_SIZE) if self._stdout in ready else None
            if data == b"" or (has_exited and data is None):
                raise Breakdown(self._how_it_ended())
            self._unread += data or b""
        line, self._unread = bytes(self._unread[:end]), self._unread[end + 1 :]
        if unsent:
            raise Breakdown(
                f"it printed {line[:200].decode(errors='replace')!r} before it was asked"
            )
        self._has_answered = True
        return line

    def _write(self, data: memoryview) -> int:
        try:
            return os.write(self._stdin.fileno(), data)
        except BrokenPipeError:  # What it printed or its exit status will say why.
            return len(data)

    def _read_errors(self) -> None:
        data = os.read(self._stderr.fileno(), _READ_SIZE)
        self._last_errors = (self._last_errors + data)[-_STDERR_KEPT:]
        if not data:
            self._selector.unregister(self._stderr)

    def _how_it_ended(self) -> str:
        try:
            status = self._process.wait(_GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            return "it closed its standard output without answering"
        if status < 0:
            return f"it was killed by signal {-status} ({signal.strsignal(-status)})"
        return f"it exited with status {status} without answering"

    def kill(self) -> None:
        """Safe from any thread. An exchange that is under way breaks down."""
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def end_input(self) -> None:
        self._stdin.close()

    def stop(self, grace: float) -> str:
        """End the whole group, and return the last of its standard error."""
        try:
            self.end_input()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(grace)
        finally:
            self.kill()
        self._process.wait()
        with suppress(BlockingIOError):
            self._last_errors += os.read(self._stderr.fileno(), _READ_SIZE)
        for resource in (self._selector, self._stdout, self._stderr):
            resource.close()
        return self._last_errors[-_STDERR_KEPT:].decode(errors="replace")

"""The user's service: starting it, killing it, and asking it one thing at a time."""

import re
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import TypeVar

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl_conformance.errors import Breakdown
from dppfl_conformance.live.program import Program, read_as, reason_of
from dppfl_conformance.live.violations import Silence, Violation, require
from dppfl_spec import Receipt, live
from dppfl_spec import transport as t
from dppfl_spec.operations.lines import load, read_line

_BASE_URL = re.compile(r"http://127\.0\.0\.1:([1-9][0-9]{0,4})((?:/[!-~]*?)?)/?")
_MOST_BYTES = 64 * 2**20
_PAUSE_SECONDS = 0.1
_RENEWALS = 2

_DocumentT = TypeVar("_DocumentT", bound=t.Document)


@dataclass(frozen=True)
class Reply:
    asked: str
    status: int
    headers: Message
    body: bytes

    def __str__(self) -> str:
        return f"{self.status} {self.body[:200]!r}"

    def expect(self, status: int, rule: str) -> None:
        require(self.status == status, f"status {status} for {self.asked}", str(self), rule)

    def document(self, kind: type[_DocumentT], rule: str) -> _DocumentT:
        try:
            return load(kind, read_line(self.body))
        except ValueError as error:
            expected = f"a JSON {kind.__name__} for {self.asked}"
            raise Violation(expected, f"{self} ({error})", rule, "HTTP-3") from None

    def expect_problem(self, code: t.HttpCode, rule: str) -> None:
        self.expect(t.STATUSES[code], rule)
        given = self.problem().code
        require(given == code, f"{code} for {self.asked}", given[:80], rule, "HTTP-13")

    def problem(self) -> t.Problem:
        problem, media = self.document(t.Problem, "HTTP-13"), self.headers.get_content_type()
        require(media == t.PROBLEM_JSON, f"a problem as {t.PROBLEM_JSON}", media, "HTTP-13")
        stated = f"a problem whose status is {self.status}"
        require(problem.status == self.status, stated, str(problem.status), "HTTP-13")
        return problem

    @property
    def height(self) -> int:
        stated = self.headers.get(t.HEIGHT_HEADER, "")
        is_number = re.fullmatch("[0-9]{1,19}", stated)
        require(is_number, f"a number in {t.HEIGHT_HEADER}", repr(stated[:80]), "HTTP-9")
        return int(stated)


class Service:
    def __init__(self, program: Program, folder: Path, timeout: float) -> None:
        self._program, self._folder, self.timeout = program, folder, timeout
        self._tokens: dict[Ed25519PrivateKey, str] = {}
        self._start()

    def _start(self) -> None:
        self._program.start()
        serve = live.Serve(folder=str(self._folder))
        answer = read_as(self._program.ask(serve), live.Serving, live.Stopped)
        if isinstance(answer, live.Stopped):
            raise Breakdown(f"it stopped: {reason_of(answer)}")
        assert isinstance(answer, live.Serving)
        if not (url := _BASE_URL.fullmatch(answer.ledger)) or int(url[1]) >= 2**16:
            raise Breakdown(f"it serves {answer.ledger[:200]!r}, not http://127.0.0.1:PORT")
        self._port, self._prefix = int(url[1]), url[2]
        self._connection = self.connect()
        # Someone must read its standard error, or its logging would block it.
        self._program.tell(None, lambda said: None)

    def restart(self) -> None:
        self.hang_up()
        self._program.kill()
        self._start()

    def hang_up(self) -> None:
        self._connection.close()

    def connect(self) -> HTTPConnection:
        return HTTPConnection("127.0.0.1", self._port, self.timeout)

    def send_head(self, connection: HTTPConnection, asked: str, headers: Mapping[str, str]) -> None:
        method, _, target = asked.partition(" ")
        connection.request(method, self._prefix + target, None, headers)

    def reply_on(self, connection: HTTPConnection, asked: str) -> Reply:
        with closing(connection.getresponse()) as response:
            body = response.read(_MOST_BYTES)
            if not response.isclosed():
                connection.close()
        reply = Reply(asked[:200], response.status, response.headers, body)
        caching = response.headers.get("Cache-Control", "nothing")
        require(
            "no-store" in caching, f"Cache-Control: no-store for {reply.asked}", caching, "HTTP-1"
        )
        return reply

    def ask(self, asked: str, token: str | None = None, body: bytes | None = None) -> Reply:
        """`asked` is a method and a path. It is repeated while its outcome is unknown."""
        method, _, target = asked.partition(" ")
        headers = {} if token is None else {"Authorization": token}
        if body is not None:
            headers["Content-Type"] = t.BINARY
        deadline = time.monotonic() + self.timeout
        while True:
            pause, was_open = _PAUSE_SECONDS, self._connection.sock is not None
            try:
                self._connection.request(method, self._prefix + target, body, headers)
                reply = self.reply_on(self._connection, asked)
                if not t.is_transient(reply.status):
                    return reply
                last = str(reply)
                if re.fullmatch("[0-9]{1,9}", stated := reply.headers.get("Retry-After", "")):
                    pause = max(pause, int(stated))
            except (OSError, HTTPException) as error:
                self.hang_up()
                # A service may close a connection that is idle, but not one that is new.
                if not was_open or isinstance(error, TimeoutError):
                    raise Breakdown(f"it gave no answer to {asked[:200]}: {error!r}") from None
                last, pause = repr(error), 0
            if time.monotonic() + pause > deadline:
                raise Silence(f"a final answer to {asked[:200]} within {self.timeout:g} s", last)
            time.sleep(pause)

    def describe(self) -> t.Description:
        reply = self.ask(f"GET {t.DESCRIBE.path()}")
        reply.expect(200, "HTTP-4")
        return reply.document(t.Description, "HTTP-4")

    def token(self, key: Ed25519PrivateKey) -> str:
        """One for the challenge as it is now."""
        self._tokens[key] = t.Token.sign(key, self.describe().challenge).header()
        return self._tokens[key]

    def ask_as(self, key: Ed25519PrivateKey, asked: str, body: bytes | None = None) -> Reply:
        reply = self.ask(asked, self._tokens.get(key) or self.token(key), body)
        for _ in range(_RENEWALS):
            if reply.status == 401:
                reply = self.ask(asked, self.token(key), body)
        return reply

    def submit(self, key: Ed25519PrivateKey, message: bytes, payload: bytes = b"") -> Receipt | str:
        """The receipt, or the code of the contract's refusal."""
        body = t.Signed.sign(key, message, payload).to_bytes()
        reply = self.ask_as(key, submission_to(t.task_of_message(message)), body)
        if reply.status == t.REFUSED:
            return reply.problem().code
        reply.expect(200, "HTTP-8")
        accepted = reply.document(t.Accepted, "HTTP-8")
        return Receipt(duplicate=accepted.duplicate, changes=accepted.changes)

    def read(self, key: str) -> Reply:
        """With no token, which an open service does not need."""
        reply = self.ask(reading_of(key))
        reply.expect(200, "HTTP-9")
        return reply


def submission_to(task: bytes) -> str:
    return f"POST {t.SUBMIT.path(task=task.hex())}"


def reading_of(key: str) -> str:
    return f"GET {t.READ.path(key=key)}"

"""An HTTP server on loopback that decides nothing: it hands each request to one other thread."""

import socketserver
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from queue import SimpleQueue
from threading import Thread

from dppfl_spec.transport import MAX_BODY_BYTES

_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    is_cut: bool = False
    """The connection closes halfway through the body."""


@dataclass(eq=False)
class Call:
    method: str
    target: str
    headers: Message
    body: bytes | None
    """None unless `Content-Length` gave its length, within the limit."""
    _answers: SimpleQueue[Answer | None] = field(default_factory=SimpleQueue)

    def answer(self, answer: Answer | None) -> None:
        """None closes the connection without a word. Only the first answer counts."""
        self._answers.put(answer)

    def await_answer(self) -> Answer | None:
        return self._answers.get()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def handle(self) -> None:
        with suppress(OSError):  # A party may hang up, or be killed, at any point.
            super().handle()

    def _pass_on(self) -> None:
        stated = self.headers.get("Content-Length", "0")
        is_sized = stated.isdecimal() and len(stated) < 20 and int(stated) <= MAX_BODY_BYTES
        body = None
        if is_sized and "Transfer-Encoding" not in self.headers:
            body = self.rfile.read(int(stated))
            if len(body) < int(stated):
                self.close_connection = True
                return
        call = Call(self.command, self.path, self.headers, body)
        self.server.receive(call)
        answer = call.await_answer()
        if answer is None or answer.is_cut or body is None:
            self.close_connection = True
        if answer is not None:
            self._write(answer)

    def _write(self, answer: Answer) -> None:
        self.send_response_only(answer.status)
        for name, value in {"Cache-Control": "no-store", **answer.headers}.items():
            self.send_header(name, value)
        if answer.status != 204:
            self.send_header("Content-Length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body[: len(answer.body) // 2] if answer.is_cut else answer.body)

    do_GET = do_POST = do_DELETE = do_PUT = _pass_on

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(socketserver.ThreadingTCPServer):
    """Not an `HTTPServer`, which would look its own name up."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, receive: Callable[[Call], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.receive = receive
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"
        Thread(target=self.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()

    def close(self) -> None:
        self.receive = lambda call: call.answer(None)
        self.shutdown()
        self.server_close()

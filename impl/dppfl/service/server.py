"""Starting and stopping the service: its folder, its socket and TLS."""

import asyncio
import fcntl
import logging
import resource
import signal
import socket
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, cast

import uvicorn

from dppfl.errors import DppflError, InputError
from dppfl.files import descriptor_of
from dppfl.ledgers.http.url import Url
from dppfl.party.folder import make_folder
from dppfl.protocol.versions import load_versions
from dppfl.service.access import Policy
from dppfl.service.app import Service
from dppfl.service.connections import Connection
from dppfl.service.limits import Limits
from dppfl.service.storage import LEDGER_FILE

log = logging.getLogger("dppfl")

_SPARE_DESCRIPTORS = 64
_STOPPING_S = 5


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path

    def check(self) -> None:
        def no_password() -> NoReturn:
            raise InputError(f"{self.key} is encrypted, and the service cannot ask for a password")

        for path in (self.chain, self.key):
            if not path.is_file():
                raise InputError(f"there is no file {path}")
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(
                self.chain, self.key, no_password
            )
        except ssl.SSLError:
            raise InputError(
                f"{self.chain} and {self.key} are not a certificate and its own key, both in PEM"
            ) from None


class Server(uvicorn.Server):
    def __init__(
        self, service: Service, listener: socket.socket, tls: Certificate | None, limits: Limits
    ) -> None:
        config = uvicorn.Config(
            service,
            http=cast(Any, partial(Connection, limits, service.monitor, Counter())),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # `Connection` closes idle connections, once their last answer has had time to leave.
            timeout_keep_alive=3600,
            timeout_graceful_shutdown=_STOPPING_S,
            ssl_certfile=str(tls.chain) if tls else None,
            ssl_keyfile=str(tls.key) if tls else None,
        )
        super().__init__(config)
        self._service, self._listener = service, listener
        self.url = Url(tls is not None, *listener.getsockname()[:2])
        self.blocks_at_start = service.ledger.file.head()[0]

    def serve_until_stopped(self) -> None:
        if threading.current_thread() is threading.main_thread():
            # uvicorn raises the signal again once it has stopped, before the ledger is closed.
            for stop in (signal.SIGINT, signal.SIGTERM):
                signal.signal(stop, self.handle_exit)
        asyncio.run(self.serve([self._listener]))

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.ledger.stop_waiting()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, protocol, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
    except (socket.gaierror, UnicodeError):
        raise InputError(f"{host!r} is not an address or a name of this machine") from None
    try:
        bound = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise DppflError(f"cannot listen on port {port} of {host}: {error.strerror}") from None
    # asyncio turns Nagle's algorithm off only on a socket that names its protocol.
    return socket.socket(family, socket.SOCK_STREAM, protocol, bound.detach())


@contextmanager
def open_server(
    folder: Path, listener: socket.socket, tls: Certificate | None, policy: Policy, limits: Limits
) -> Iterator[Server]:
    """Use the server from this same thread."""
    if tls is not None:
        tls.check()
    make_folder(folder)
    with ExitStack() as stack:
        try:
            fcntl.flock(stack.enter_context(descriptor_of(folder)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DppflError(f"another service is using {folder}") from None
        room = _most_descriptors(limits.connections + _SPARE_DESCRIPTORS) - _SPARE_DESCRIPTORS
        limits = replace(limits, connections=min(limits.connections, room))
        service = Service(folder / LEDGER_FILE, policy, limits)
        stack.enter_context(closing(service.ledger))
        load_versions()
        yield Server(service, listener, tls, limits)


def _most_descriptors(wanted: int) -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
        return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return allowed

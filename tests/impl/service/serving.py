"""A service on loopback, in a thread or as a process, and plain requests to it."""

import datetime
import ipaddress
import json
import socket
import subprocess
import sys
from concurrent.futures import Future
from contextlib import closing, contextmanager
from http.client import HTTPConnection

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.http.ledger import HttpLedger
from dppfl.ledgers.http.url import Url
from dppfl.service.access import Anyone, Policy
from dppfl.service.limits import Limits
from dppfl.service.server import listen, open_server
from dppfl_spec import Config, Create, Transaction, serialize
from dppfl_spec import transport as t
from tests.impl.deployment.threads import LONG, background

OPEN = Policy(Anyone(), Anyone())


@contextmanager
def serving(folder, policy=OPEN, tls=None, port=0, **limits):
    """Yields the URL."""
    started = Future()

    def serve():
        with (
            closing(listen("127.0.0.1", port)) as listener,
            open_server(folder, listener, tls, policy, Limits(**limits)) as server,
        ):
            started.set_result(server)
            server.serve_until_stopped()

    served = background(serve)
    served.add_done_callback(lambda _: started.done() or started.set_exception(served.exception()))
    server = started.result(LONG)
    try:
        yield server.url
    finally:
        server.should_exit = True
        served.result(LONG)


class ServiceProcess:
    """`dppfl ledger serve`, which comes back on the port that it first took."""

    def __init__(self, folder, *flags, wrap=list):
        self.log = folder.with_suffix(".log")
        self._command = [sys.executable, "-m", "dppfl", "ledger", "serve", "--folder", folder]
        self._command += flags
        self._port, self._wrap = 0, wrap
        self.start()

    def start(self):
        with self.log.open("a") as log:
            command = self._wrap([*map(str, self._command), "--port", str(self._port)])
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True)
        with self.process.stdout as printed:
            line = printed.readline()
        assert line, self.log.read_text()
        self.url = Url.parse(line)
        self._port = self.url.port

    def close(self):
        self.process.kill()
        self.process.wait()


class SmallTask:
    """Three clients and three members. The last two keys are the coordinator's and operator's."""

    def __init__(self, name="small", **settings):
        settings = {"clients": 3, "parameters": 8, "committee_size": 3, "threshold": 2} | settings
        self.config = Config.create(name=name, **settings)
        self.id = self.config.task_id
        self.keys = [Ed25519PrivateKey.generate() for _ in self.config.parties]
        self.credentials = tuple(map(credential_of, self.keys))
        self.creation = Create(config=self.config, credentials=self.credentials)
        self.submit_path = t.SUBMIT.path(task=self.id.hex())

    def key(self, rest):
        return f"v1/{self.id.hex()}/{rest}"

    def ledger(self, url, **options):
        return closing(HttpLedger(url, self.keys, **options))

    def send(self, url, message, party=-1):
        with self.ledger(url) as ledger:
            (outcome,) = ledger.submit([Transaction(self.credentials[party], serialize(message))])
        return outcome

    def create(self, url):
        assert not self.send(url, self.creation).duplicate
        return self


def request(url, method, target, token=None, body=None):
    """The response, with its `body` read, and the problem's `code` if it is one."""
    with closing(HTTPConnection(url.host, url.port, LONG)) as connection:
        connection.request(method, target, body, {"Authorization": token} if token else {})
        return _whole(connection.getresponse())


def _whole(response):
    response.body = response.read()
    is_problem = response.getheader("Content-Type") == t.PROBLEM_JSON
    response.code = json.loads(response.body)["code"] if is_problem else None
    return response


def token_of(url, key):
    challenge = json.loads(request(url, "GET", "/v1/ledger").body)["challenge"]
    return t.Token.sign(key, bytes.fromhex(challenge)).header()


def connected(url):
    return socket.create_connection((url.host, url.port), LONG)


def announced(url, target, token, size):
    """A connection that has sent a submission's head, and none of its body."""
    connection = connected(url)
    head = f"POST {target} HTTP/1.1\r\nHost: x\r\nContent-Length: {size}\r\n"
    connection.sendall(f"{head}Authorization: {token}\r\n\r\n".encode())
    return connection


def answer_on(connection):
    response = HTTPConnection.response_class(connection)
    response.begin()
    return _whole(response)


def metric(url, name):
    lines = request(url, "GET", "/metrics").body.decode().splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(f"dppfl_ledger_{name}"))


def make_certificate(folder, address="127.0.0.1"):
    """Writes a self-signed cert.pem, and key.pem."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    draft = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    certificate = draft.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    folder.mkdir(exist_ok=True)
    (folder / "cert.pem").write_bytes(certificate.public_bytes(pem))
    (folder / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return folder / "cert.pem", folder / "key.pem"

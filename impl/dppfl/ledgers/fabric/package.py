"""The package a peer installs. It holds no code, only how to reach the chaincode service."""

import gzip
import hashlib
import io
import json
import re
import tarfile
from collections.abc import Mapping

from dppfl.errors import InputError

LABEL = "dppfl"


def _archive(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.USTAR_FORMAT) as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o600
            archive.addfile(entry, io.BytesIO(content))
    # With no time in it, the same settings give the same package id.
    return gzip.compress(buffer.getvalue(), mtime=0)


def build_package(address: str, tls_ca: bytes, client: tuple[bytes, bytes] | None) -> bytes:
    """`client` is the PEM key and certificate that the peer presents, under mutual TLS."""
    connection = {
        "address": address,
        "dial_timeout": "5s",
        "tls_required": True,
        "root_cert": tls_ca.decode(),
        "client_auth_required": client is not None,
    }
    if client is not None:
        connection |= {"client_key": client[0].decode(), "client_cert": client[1].decode()}
    return _archive(
        {
            "metadata.json": json.dumps({"type": "ccaas", "label": LABEL}).encode(),
            "code.tar.gz": _archive({"connection.json": json.dumps(connection).encode()}),
        }
    )


def package_id(package: bytes) -> str:
    return f"{LABEL}:{hashlib.sha256(package).hexdigest()}"


def check_package_id(text: str) -> str:
    """A peer given a wrong id waits in silence, so catch what can be caught here."""
    if not re.fullmatch(r"[\w.+-]+:[0-9a-f]{64}", text):
        raise InputError(f"{text!r} is not a package id, which is a label, a colon and 64 digits")
    return text

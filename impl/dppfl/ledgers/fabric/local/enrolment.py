"""Issues client certificates from a local network's authorities."""

import json
import os
import re
import shutil
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from dppfl.errors import InputError
from dppfl.ledgers.fabric.connection import VERSION
from dppfl.ledgers.fabric.identity import key_pem, read_certificates, read_key
from dppfl.ledgers.fabric.local.layout import CHAINCODE, CHANNEL, PEERS, Layout, Ports

_SIGNING_ONLY = x509.KeyUsage(True, False, False, False, False, False, False, False, False)


def enrol(layout: Layout, ports: Ports, name: str, peer: str) -> Path:
    """A party's folder holds all it needs, and can be moved. Returns its connection file."""
    if not re.fullmatch(r"\w[\w.@ -]*", name) or len(name.encode()) > 64:
        raise InputError(
            f"{name!r} cannot name an identity: use up to 64 bytes of letters, digits and . @ _ -"
        )
    if peer not in PEERS:
        raise InputError(f"there is no peer {peer!r}: choose {' or '.join(PEERS)}")
    folder = layout.identities / name
    if not folder.exists():
        layout.identities.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".", dir=layout.identities))
        try:
            _issue(layout.organisation(PEERS[peer]) / "ca", name, draft / "msp")
            shutil.copyfile(layout.tls_ca(PEERS[peer]), draft / "tls-ca.pem")
            (draft / "connection.toml").write_text(_connection(ports, peer), encoding="utf-8")
            draft.rename(folder)
        except OSError:
            shutil.rmtree(draft)
            # Another process may have enrolled the same name first.
            if not folder.exists():
                raise
    return folder / "connection.toml"


def _connection(ports: Ports, peer: str) -> str:
    keys = {
        "version": VERSION,
        "peer": ports.address(peer),
        "tls_ca": "tls-ca.pem",
        "channel": CHANNEL,
        "chaincode": CHAINCODE,
    }
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())
    return f'{lines}\n[[identities]]\nmsp_id = "{PEERS[peer]}MSP"\nfolder = "msp"\n'


def _issue(authority: Path, name: str, folder: Path) -> None:
    issuer = read_certificates(authority / f"ca.{authority.parent.name}-cert.pem")[0]
    key = ec.generate_private_key(ec.SECP256R1())
    subject = [
        x509.NameAttribute(x509.NameOID.ORGANIZATIONAL_UNIT_NAME, "client"),
        x509.NameAttribute(x509.NameOID.COMMON_NAME, name),
    ]
    issuer_key = issuer.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name(subject))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        # Fabric checks a chain as of the certificate's first second, when its issuer must be valid.
        .not_valid_before(max(issuer.not_valid_before_utc, datetime.now(UTC) - timedelta(hours=1)))
        .not_valid_after(issuer.not_valid_after_utc)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(_SIGNING_ONLY, critical=True)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(issuer_key),
            critical=False,
        )
        .sign(read_key(authority / "priv_sk"), hashes.SHA256())
    )
    write_private(folder / "keystore" / "key.pem", key_pem(key))
    pem = certificate.public_bytes(serialization.Encoding.PEM)
    write_private(folder / "signcerts" / "certificate.pem", pem)


def write_private(path: Path, content: bytes) -> None:
    """Create a file that only its owner can ever have read."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)

"""X.509 identities: who signs a transaction, and the credential a roster knows them by."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path

from blake3 import blake3
from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from fabric_protos.msp import identities_pb2

from dppfl.errors import InputError

SigningKey = ec.EllipticCurvePrivateKey | ed25519.Ed25519PrivateKey
_ECDSA = ec.ECDSA(hashes.SHA256())


@dataclass(frozen=True)
class Member:
    """The public half of an identity: an organisation's MSP id, and a certificate."""

    msp_id: str
    certificate: x509.Certificate

    @cached_property
    def serialized(self) -> bytes:
        pem = self.certificate.public_bytes(serialization.Encoding.PEM)
        return bytes(
            identities_pb2.SerializedIdentity(mspid=self.msp_id, id_bytes=pem).SerializeToString()
        )

    @cached_property
    def credential(self) -> bytes:
        # The issuer's signature is left out because Fabric's tools rewrite it to its low-S form.
        name = self.msp_id.encode()
        fields = len(name).to_bytes(4, "little") + name + self.certificate.tbs_certificate_bytes
        return blake3(fields, derive_key_context="dppfl v1 fabric credential").digest()

    def signed(self, message: bytes, signature: bytes) -> bool:
        """Whether Fabric would accept the signature, which for ECDSA must be low-S."""
        key = self.certificate.public_key()
        try:
            if isinstance(key, ec.EllipticCurvePublicKey):
                key.verify(signature, message, _ECDSA)
                return utils.decode_dss_signature(signature)[1] <= key.curve.group_order // 2
            if isinstance(key, ed25519.Ed25519PublicKey):
                key.verify(signature, message)
                return True
        except InvalidSignature:
            pass
        return False


@lru_cache(maxsize=4096)
def parse_member(serialized: bytes) -> Member:
    identity = identities_pb2.SerializedIdentity.FromString(serialized)
    return Member(identity.mspid, x509.load_pem_x509_certificate(identity.id_bytes))


@dataclass(frozen=True)
class Identity:
    """A member together with its private key."""

    member: Member
    key: SigningKey = field(repr=False)

    @classmethod
    def load(cls, msp_id: str, folder: Path) -> "Identity":
        """Read an MSP folder, as cryptogen and Fabric's CA client write it."""
        paths = _files(folder / "signcerts")
        if len(paths) != 1:
            raise InputError(f"{folder / 'signcerts'} must hold one certificate, not {len(paths)}")
        certificate = read_certificates(paths[0])[0]
        # Enrolling again leaves the old keys in the keystore.
        for path in _files(folder / "keystore"):
            key = read_key(path)
            if key.public_key() == certificate.public_key():
                return cls(Member(msp_id, certificate), key)
        raise InputError(f"{folder / 'keystore'} holds no key for {paths[0].name}")

    def sign(self, message: bytes) -> bytes:
        if isinstance(self.key, ed25519.Ed25519PrivateKey):
            return self.key.sign(message)
        r, s = utils.decode_dss_signature(self.key.sign(message, _ECDSA))
        return utils.encode_dss_signature(r, min(s, self.key.curve.group_order - s))


def _files(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder.parent} is not an MSP folder: it has no {folder.name} folder")
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_certificates(path: Path) -> list[x509.Certificate]:
    pem = _read(path)
    try:
        return x509.load_pem_x509_certificates(pem)
    except ValueError:
        raise InputError(f"{path} is not a PEM certificate") from None


def _read_any_key(path: Path) -> PrivateKeyTypes:
    pem = _read(path)
    try:
        return serialization.load_pem_private_key(pem, password=None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        raise InputError(f"{path} is not an unencrypted PEM private key") from None


def read_key(path: Path) -> SigningKey:
    key = _read_any_key(path)
    if not isinstance(key, SigningKey):
        raise InputError(f"{path} is neither an ECDSA nor an Ed25519 key")
    return key


def certificates_pem(path: Path) -> bytes:
    """The file's certificates in clean PEM, since gRPC hides why it dislikes a file."""
    return b"".join(
        certificate.public_bytes(serialization.Encoding.PEM)
        for certificate in read_certificates(path)
    )


def key_pair_pem(key_path: Path, certificate_path: Path) -> tuple[bytes, bytes]:
    """A TLS key of any kind and its certificates, checked to belong together."""
    key = _read_any_key(key_path)
    if key.public_key() != read_certificates(certificate_path)[0].public_key():
        raise InputError(f"{key_path} is not the key of {certificate_path}")
    return key_pem(key), certificates_pem(certificate_path)


def key_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )

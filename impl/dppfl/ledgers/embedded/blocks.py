"""The signed transactions and hash-chained blocks of the embedded ledger."""

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from dppfl.suites.storage_hashes import hash_fields
from dppfl_spec import Receipt, Record
from dppfl_spec.records import U64, Bytes32

GENESIS = bytes(32)
"""What the first block names as its predecessor."""


class Entry(Record):
    """A payload is covered through the digest in its message, so it can be pruned."""

    credential: Bytes32
    message: bytes
    signature: bytes
    receipt: Receipt
    valid: bool


class Block(Record):
    number: U64
    previous: Bytes32
    entries: tuple[Entry, ...]


def block_digest(body: bytes) -> bytes:
    return hash_fields("block", body)


def credential_of(key: Ed25519PrivateKey) -> bytes:
    return key.public_key().public_bytes_raw()


def sign(key: Ed25519PrivateKey, message: bytes) -> bytes:
    return key.sign(hash_fields("transaction", message))


def is_signed(credential: bytes, message: bytes, signature: bytes) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(credential)
        key.verify(signature, hash_fields("transaction", message))
    except (InvalidSignature, ValueError):
        return False
    return True

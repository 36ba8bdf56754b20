"""Protocol 1's hashes, under their public names."""

from dppfl_spec.hashing import Hashing
from dppfl_spec.v1 import VERSION

HASHING = Hashing(VERSION)


def hash_fields(purpose: str, *fields: bytes) -> bytes:
    """HASH-1: H(purpose, fields…)."""
    return HASHING.hash_fields(purpose, *fields)


def derive(purpose: str, secret: bytes, context: bytes, party: int, index: int = 0) -> bytes:
    """HASH-4: 32 bytes that belong to one purpose, attempt, party and index."""
    return HASHING.derive(purpose, secret, context, party, index)


def chunk_digest(payload: bytes) -> bytes:
    """HASH-5: the digest by which a message names a piece of a vector."""
    return HASHING.chunk_digest(payload)


def envelope_info(purpose: str, context: bytes, sender: int, recipient: int) -> bytes:
    """ENVELOPE-2: what binds an envelope to its purpose, attempt, sender and recipient."""
    return HASHING.envelope_info(purpose, context, sender, recipient)

"""BLAKE3, separated by version and purpose."""

from blake3 import blake3

from dppfl_spec.constants import VERSION
from dppfl_spec.records import prefixed


def hash_fields(purpose: str, *fields: bytes) -> bytes:
    """HASH-1: H(purpose, fields…). Length prefixes keep one field from running into the next."""
    tag = f"dppfl/{VERSION}/{purpose}".encode()
    return blake3(b"".join(map(prefixed, (tag, *fields)))).digest()


_CHUNK_KEY = hash_fields("chunk")


def chunk_digest(payload: bytes) -> bytes:
    """HASH-5: the purpose goes in the key, because a prefix would misalign a long input."""
    return blake3(payload, key=_CHUNK_KEY).digest()

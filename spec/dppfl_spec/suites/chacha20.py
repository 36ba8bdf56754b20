"""Suite 1: ChaCha20, as RFC 8439 defines it."""

from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20

from dppfl_spec.records import u32


def keystream(key: bytes, lane: int, size: int) -> bytes:
    """EXPAND-1."""
    counter, nonce = u32(0), bytes(8) + u32(lane)
    return Cipher(ChaCha20(key, counter + nonce), None).encryptor().update(bytes(size))

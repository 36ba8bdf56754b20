"""HPKE envelopes, with ephemeral keys from the operating system."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hpke
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey

from dppfl_spec import Code, Refusal

_SUITE = hpke.Suite(hpke.KEM.X25519, hpke.KDF.HKDF_SHA256, hpke.AEAD.CHACHA20_POLY1305)
_CURVE_PRIME = 2**255 - 19
_SMALL_ORDER = {
    0,
    1,
    _CURVE_PRIME - 1,
    0x00B8495F16056286FDB1329CEB8D09DA6AC49FF1FAE35616AEB8413B7C7AEBE0,
    0x57119FD0DD4E22D8868E1C58C45C44045BEF839C55B1D0B1248C50A3BC959C5F,
}


def check_key(key: bytes) -> None:
    u = int.from_bytes(key, "little")
    if u >= _CURVE_PRIME or u in _SMALL_ORDER:
        raise Refusal(Code.BAD_KEY, "the key is not canonical, or has small order")


def seal(recipient_key: bytes, info: bytes, plaintext: bytes) -> bytes:
    check_key(recipient_key)
    return _SUITE.encrypt(plaintext, X25519PublicKey.from_public_bytes(recipient_key), info)


def unseal(private_key: X25519PrivateKey, info: bytes, envelope: bytes) -> bytes | None:
    try:
        return _SUITE.decrypt(envelope, private_key, info)
    except (InvalidTag, ValueError):
        return None

"""Published vectors, so that the spec and the implementation do not merely agree."""

import dataclasses
import struct

import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from dppfl.suites import chacha20, cpu, envelopes, storage_hashes
from dppfl.suites.avx512 import Avx512Lane
from dppfl.suites.backend import Q
from dppfl_spec.equations import envelopes as spec_envelopes
from dppfl_spec.equations import expand
from dppfl_spec.hashing import Hashing
from dppfl_spec.suites import SUITES

# RFC 8439, appendix A.1: the key, the nonce's last word, the block's number, and its sixteen words.
CHACHA20 = {
    1: (
        bytes(32),
        0,
        0,
        """ade0b876 903df1a0 e56a5d40 28bd8653 b819d2bd 1aed8da0 ccef36a8 c70d778b
        7c5941da 8d485751 3fe02477 374ad8b8 f4b8436a 1ca11815 69b687c3 8665eeb2""",
    ),
    3: (
        bytes(31) + b"\x01",
        0,
        1,
        """2452eb3a 9249f8ec 8d829d9b ddd4ceb1 e8252083 60818b01 f38422b8 5aaa49c9
        bb00ca8e da3ba7b4 c4b592d1 fdf2732f 4436274e 2561b3c8 ebdd4aa6 a0136c00""",
    ),
    4: (
        b"\x00\xff" + bytes(30),
        0,
        2,
        """fb4dd572 4bc42ef1 df922636 327f1394 a78dea8f 5e269039 a1bebbc1 caf09aae
        a25ab213 48a6b46c 1b9d9bcb 092c5be6 546ca624 1bec45d5 87f47473 96f0992e""",
    ),
    5: (
        bytes(32),
        0x02000000,
        0,
        """374dc6c2 3736d58c b904e24a cd3f93ef 88228b1a 96a4dfb3 5b76ab72 c727ee54
        0e0e978a f3145c95 1b748ea8 f786c297 99c28f5f 628314e8 398a19fa 6ded1b53""",
    ),
}

# RFC 9180, appendix A.2.1, under its own names, with the first encryption.
HPKE = {
    name: bytes.fromhex(value)
    for name, value in {
        "info": "4f6465206f6e2061204772656369616e2055726e",
        "skEm": "f4ec9b33b792c372c1d2c2063507b684ef925b8c75a42dbcbf57d63ccd381600",
        "pkRm": "4310ee97d88cc1f088a5576c77ab0cf5c3ac797f3d95139c6c84b5429c59662a",
        "skRm": "8057991eef8f1f1af18f4a9491d16a1ce333f695d4db8e38da75975c4478e0fb",
        "enc": "1afa08d3dec047a643885163f1180476fa7ddb54c6a8029ea33f95796bf2ac4a",
        "key": "ad2744de8e17f4ebba575b3f5f5a8fa1f69c2a07f6e7500bc60ca6e3e3ec1c91",
        "base_nonce": "5c4d98150661b848853b547f",
        "pt": "4265617574792069732074727574682c20747275746820626561757479",
        "aad": "436f756e742d30",
        "ct": "1c5250d8034ec2b784ba2cfd69dbdb8af406cfe3ff938e131f0def8c8b"
        "60b4db21993c62ce81883d2dd1b51a28",
    }.items()
}

# BLAKE3's test_vectors.json: the first 32 bytes of `keyed_hash`, by the input's length.
BLAKE3_KEY = b"whats the Elvish word for friend"
BLAKE3 = {
    0: "92b2b75604ed3c761f9d6f62392c8a9227ad0ea3f09573e783f1498a4ed60d26",
    1025: "357dc55de0c7e382c900fd6e320acc04146be01db6a8ce7210b7189bd664ea69",
    3072: "044a0e7b172a312dc02a4c9a818c036ffa2776368d7f528268d2e6b5df191770",
    102400: "1c35d1a5811083fd7119f5d5d1ba027b4d01c0c6c49fb6ff2cf75393ea5db4a7",
}


def words_of(text):
    return [int(word, 16) for word in text.split()]


@pytest.mark.parametrize("number", CHACHA20)
def test_the_keystream_is_rfc_8439s(number):
    key, lane, block, words = CHACHA20[number]
    expected = struct.pack("<16I", *words_of(words))
    assert SUITES[1](key, lane, 64 * (block + 1))[-64:] == expected
    assert chacha20.SUITE.cipher(key, lane, block).update(bytes(64)) == expected


@pytest.mark.parametrize("number", [1, 3, 4])
def test_a_keys_vector_is_the_low_bits_of_rfc_8439s_words(number):
    key, _, block, words = CHACHA20[number]
    expected, length = [word & Q for word in words_of(words)], 16 * (block + 1)
    assert expand(key, length)[-16:].tolist() == expected
    for lane in (None, Avx512Lane):
        backend = cpu.CpuBackend(suite=dataclasses.replace(chacha20.SUITE, quicker_lane=lane))
        assert backend.combine([(1, [key])], length)[-16:].tolist() == expected


@pytest.fixture
def envelope():
    """The RFC's message with no associated data, as ours have none. Only its tag differs."""
    cipher = ChaCha20Poly1305(HPKE["key"])
    assert cipher.encrypt(HPKE["base_nonce"], HPKE["pt"], HPKE["aad"]) == HPKE["ct"]
    tag = cipher.encrypt(HPKE["base_nonce"], HPKE["pt"], b"")[-16:]
    return HPKE["enc"] + HPKE["ct"][:-16] + tag


def test_the_spec_seals_and_opens_rfc_9180s_message(envelope):
    assert spec_envelopes.public_key(HPKE["skRm"]) == HPKE["pkRm"]
    assert spec_envelopes.seal(HPKE["pkRm"], HPKE["info"], HPKE["pt"], HPKE["skEm"]) == envelope
    assert spec_envelopes.open_envelope(HPKE["skRm"], HPKE["info"], envelope) == HPKE["pt"]


def test_the_implementation_opens_rfc_9180s_message(envelope):
    key = X25519PrivateKey.from_private_bytes(HPKE["skRm"])
    assert envelopes.unseal(key, HPKE["info"], envelope) == HPKE["pt"]


def blake3_input(length):
    return bytes(index % 251 for index in range(length))


@pytest.mark.parametrize("length", BLAKE3)
def test_a_chunks_digest_is_keyed_blake3(length, monkeypatch):
    for digest in (Hashing(1).chunk_digest, storage_hashes.chunk_digest):
        monkeypatch.setattr(digest.__self__, "_chunk_key", BLAKE3_KEY)
        assert digest(blake3_input(length)).hex() == BLAKE3[length]


@pytest.mark.parametrize("length", [3072, 102400])
def test_the_implementations_commitment_is_keyed_blake3_across_its_blocks(length, monkeypatch):
    unread = bytearray(blake3_input(length))

    def read_the_published_input(_expansion, words):
        words.data.cast("B")[:] = unread[: words.nbytes]
        del unread[: words.nbytes]

    monkeypatch.setattr(cpu.Expansion, "read", read_the_published_input)
    monkeypatch.setattr(cpu, "BLOCK", 500)
    assert cpu.CpuBackend().commit(bytes(32), BLAKE3_KEY, length // 4).hex() == BLAKE3[length]

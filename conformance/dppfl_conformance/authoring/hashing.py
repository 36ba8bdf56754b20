"""Vectors for hashes, expansion and envelopes."""

from collections.abc import Iterator

from dppfl_conformance.authoring.common import case
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import flip
from dppfl_conformance.reference_answers import case_of
from dppfl_conformance.samples import noise, vector
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops

KEY = noise("key")
CONTEXT = noise("context")
REJECTING_KEY = (14114).to_bytes(32, "big")
"""Word 58224 of its first lane is 0xffffffff."""

_PRIME = 2**255 - 19
ORDER_EIGHT = bytes.fromhex("e0eb7a7c3b41b8ae1656e3faf19fc46ada098deb9c32b1fd866205165f49b800")
_OTHER_ORDER_EIGHT = bytes.fromhex(
    "5f9c95bca3508c24b1d0b1559c83ef5b04445cc4581c8e86d8224eddd09f1157"
)


def cases() -> Iterator[Case]:
    yield from _hashes()
    yield from _expansions()
    yield from public_keys()
    yield from _envelopes()


def _hashes() -> Iterator[Case]:
    for name, purpose, fields, catches in [
        ("no-fields", "chunk", (), "a tag without its version or its length prefix"),
        ("empty-field", "chunk", (b"",), "skipping an empty field"),
        ("split-early", "task", (b"a", b"bc"), "fields joined without length prefixes"),
        ("split-late", "task", (b"ab", b"c"), "fields joined without length prefixes"),
        ("long-field", "mask key", (noise("long", 1025),), "a length prefix of one byte"),
    ]:
        yield case(ops.HASH, name, "HASH-1", catches, ops.HashInput(purpose=purpose, fields=fields))
    for name, number, attempt, catches in [
        ("first", 1, 1, "a field left out, or big-endian integers"),
        ("second-attempt", 1, 2, "a context that ignores the attempt, or puts it first"),
        ("last-round", 2**32 - 1, 16, "a signed round number"),
    ]:
        context = ops.ContextInput(task=KEY, round=number, attempt=attempt, model_digest=CONTEXT)
        yield case(ops.CONTEXT, name, "HASH-3", catches, context)
    for name, secret, party, index, catches in [
        ("index-zero", KEY, 3, 0, "leaving out an index of zero"),
        ("party-then-index", KEY, 258, 1, "party and index swapped, or big-endian"),
        ("long-secret", vector("seed", 9), 0, 5, "a secret cut to 32 bytes, or used as a key"),
    ]:
        derivation = ops.DeriveInput(
            purpose="share key", secret=secret, context=CONTEXT, party=party, index=index
        )
        yield case(ops.DERIVE, name, "HASH-4", catches, derivation)
    for name, payload, catches in [
        ("one-element", vector("chunk", 1), "the purpose as a prefix, not as the key"),
        ("past-1024-bytes", vector("chunk", 257), "a BLAKE3 that is right for one block only"),
        ("one-mebibyte", vector("chunk", 1) * 2**18, "a digest of only the start of a chunk"),
    ]:
        yield case(ops.CHUNK_DIGEST, name, "HASH-5", catches, ops.ChunkDigestInput(payload=payload))


def _expansions() -> Iterator[Case]:
    for key, length, catches in [
        (KEY, 0, "failing on an empty vector"),
        (KEY, 1, "a block counter that starts at 1, or big-endian words"),
        (bytes(32), 15, "words reduced modulo q, not cut to 31 bits"),
        (KEY, 16, "stopping short of the end of a block"),
        (KEY, 17, "a block counter that does not advance"),
        (b"\xff" * 32, 257, "a keystream that restarts with each buffer"),
        (KEY, 2**16 + 1, "a keystream that restarts with each large buffer"),
        (KEY, 2**18 + 17, "a keystream that restarts with each chunk"),
    ]:
        given = ops.ExpandInput(key=key, length=length)
        yield case(ops.EXPAND, f"length-{length}", "EXPAND-1", catches, given)
    for byte in (0, 15, 16, 31):
        given = ops.ExpandInput(key=flip(KEY, byte), length=4)
        yield case(ops.EXPAND, f"key-byte-{byte}", "EXPAND-1", "using part of the key", given)
    for name, length, catches in [
        ("rejected-last-word", 58225, "keeping a word equal to q, or making it 0"),
        ("rejected-inner-word", 58240, "skipping a rejected word, which shifts all after it"),
    ]:
        given = ops.ExpandInput(key=REJECTING_KEY, length=length)
        yield case(ops.EXPAND, name, "EXPAND-2", f"{catches}: element 58224 is 558921407", given)
    for key, length, rules, catches in [
        (KEY, 1, "PAPER-2", "hashing the key, or the raw keystream, instead of the vector"),
        (KEY, 257, "PAPER-2", "committing to only the start of the vector"),
        (REJECTING_KEY, 58240, "EXPAND-2 PAPER-2", "hashing a word that is then rejected"),
        (KEY, 2**18 + 1, "PAPER-2", "committing to the first chunk only"),
    ]:
        commitment = ops.CommitInput(key=key, length=length, commitment_key=CONTEXT)
        yield case(ops.COMMIT, f"length-{length}", rules, catches, commitment)


def public_keys() -> Iterator[Case]:
    for name, private, catches in [
        ("ordinary", KEY, "deriving a key pair from the bytes, where they are the private key"),
        ("all-ones", b"\xff" * 32, "a scalar that is not clamped"),
    ]:
        given = ops.PublicKeyInput(private_key=private)
        yield case(ops.PUBLIC_KEY, name, "ENVELOPE-1", catches, given)
    ordinary = int.from_bytes(eq.public_key(KEY), "little")
    for name, number, catches in [
        ("ordinary", ordinary, "refusing a good key"),
        ("on-the-twist", 2, "demanding a point of the curve, which X25519 does not"),
        ("largest", _PRIME - 2, "a bound that is too low"),
        ("zero", 0, "a key of small order, whose envelopes anyone can open"),
        ("one", 1, "looking only for the zero key"),
        ("minus-one", _PRIME - 1, "looking only for 0 and 1"),
        ("order-eight", int.from_bytes(ORDER_EIGHT, "little"), "an incomplete list of bad keys"),
        ("other-order-eight", int.from_bytes(_OTHER_ORDER_EIGHT, "little"), "an incomplete list"),
        ("not-reduced", _PRIME + 9, "reducing a key that is not canonical"),
        ("top-bit", ordinary + 2**255, "ignoring the top bit, as X25519 does"),
    ]:
        key = ops.Key(key=number.to_bytes(32, "little"))
        yield case(ops.CHECK_KEY, name, "ENVELOPE-4", catches, key)


def _envelopes() -> Iterator[Case]:
    public, ephemeral = eq.public_key(KEY), noise("ephemeral")
    for name, key, plaintext, rules, catches in [
        ("seed", public, noise("plaintext"), "ENVELOPE-1 ENVELOPE-2", "info passed as the AAD"),
        ("long", public, noise("plaintext", 180), "ENVELOPE-1", "a plaintext cut to one block"),
        ("small-order-key", ORDER_EIGHT, b"secret", "ENVELOPE-4", "sealing so that all can read"),
    ]:
        sealing = ops.SealInput(
            purpose="escrow",
            context=CONTEXT,
            sender=2,
            recipient=7,
            recipient_key=key,
            plaintext=plaintext,
            ephemeral_key=ephemeral,
        )
        yield case_of(ops.SEAL, sealing, name, rules.split(), catches, {7: KEY})

    info = eq.envelope_info("share", CONTEXT, 2, 7)
    envelope = eq.seal(public, info, noise("plaintext"), ephemeral)
    good = ops.OpenInput(
        purpose="share", context=CONTEXT, sender=2, recipient=7, private_key=KEY, envelope=envelope
    )
    yield case(ops.OPEN, "good", "ENVELOPE-1 ENVELOPE-2", "another suite, mode or info", good)
    changes: list[tuple[str, str, dict[str, object], str]] = [
        ("other-purpose", "ENVELOPE-2", {"purpose": "escrow"}, "not binding the purpose"),
        ("other-context", "ENVELOPE-2", {"context": flip(CONTEXT)}, "not binding the context"),
        ("other-sender", "ENVELOPE-2", {"sender": 3}, "not binding the sender"),
        ("other-recipient", "ENVELOPE-2", {"recipient": 8}, "not binding the recipient"),
        ("other-key", "ENVELOPE-3", {"private_key": ephemeral}, "not checking the tag"),
        ("spoilt-tag", "ENVELOPE-3", {"envelope": flip(envelope)}, "not checking the tag"),
        ("spoilt-key", "ENVELOPE-3", {"envelope": flip(envelope, 0)}, "not checking the tag"),
        ("zero-key", "ENVELOPE-3", {"envelope": bytes(32) + envelope[32:]}, "a library's error"),
        ("no-tag", "ENVELOPE-3", {"envelope": envelope[:40]}, "reading past the end"),
        ("empty", "ENVELOPE-3", {"envelope": b""}, "reading past the end"),
    ]
    for name, rules, change, catches in changes:
        yield case(ops.OPEN, name, rules, catches, good.model_copy(update=change))

    info = eq.envelope_info(good.purpose, good.context, good.sender, good.recipient)
    bare = good.model_copy(update={"envelope": eq.seal(eq.public_key(KEY), info, b"", ephemeral)})
    yield case(ops.OPEN, "no-plaintext", "ENVELOPE-3", "refusing exactly 48 bytes", bare)
    # Sealed by the TypeScript example's HPKE library, with the encapsulated key's top bit set.
    unmasked = ops.OpenInput(
        purpose="share",
        context=bytes.fromhex("4dd31d0caec5eb37467f5268aca73ee5f3b18646d76f3ca6628754de0bd86fca"),
        sender=0,
        recipient=1,
        private_key=bytes([7] * 32),
        envelope=bytes.fromhex(
            "57db4b359f23ae5e146e4e2512056704722506348c150c14753d0c933d04d4a1"
            "5f77e7775c1dbeefcd1afb5551fb6206c4b8"
        ),
    )
    catches = "applying ENVELOPE-4 to an encapsulated key, so that members disagree on what opens"
    made = case(ops.OPEN, "top-bit-set", "ENVELOPE-3 ENVELOPE-1", catches, unmasked)
    assert made.output == {"plaintext": b"hi".hex()}
    yield made

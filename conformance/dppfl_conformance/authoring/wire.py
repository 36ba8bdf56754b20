"""Vectors for the wire form and for a configuration's limits."""

from collections.abc import Iterator

import dppfl_spec as spec
from dppfl_conformance.authoring.common import case, small_config
from dppfl_conformance.cases import Case
from dppfl_conformance.samples import noise, words
from dppfl_spec import MODULUS, Message, Profile, constants, serialize
from dppfl_spec import operations as ops
from dppfl_spec.operations.wire import show_message
from dppfl_spec.v1.messages import MESSAGES

_A, _B = noise("a"), noise("b")
CONFIG = small_config("größe 🌱", weights=(1, 2, 60_000, 2**32 - 1), reputation_alpha=2**39 + 1)
_FIELDS: dict[str, object] = {
    "config": CONFIG,
    "credentials": (_A, _B),
    "task": noise("task"),
    "round": 0x01020304,
    "attempt": 2,
    "step": 258,
    "index": 4095,
    "serial": 2**32 - 1,
    "party": 7,
    "correct": 2**31,
    "invited": (0, 1, 70_000),
    "named": (3, 1),
    "willingness": (spec.Preference(client=300, level=2), spec.Preference(client=1, level=255)),
    "commitments": (_B, _A),
    "manifest": (_A, _B),
    "to_partners": (noise("envelope", 80),),
    "to_members": (b"", noise("envelope", 300)),
    **{name: noise(name) for name in ("model_digest", "credential", "key", "digest")},
}


def sample_message(kind: type[Message], **fields: object) -> Message:
    return kind.model_validate({name: _FIELDS[name] for name in kind.model_fields} | fields)


def cases() -> Iterator[Case]:
    for part in (_messages, _malformed, _vectors, _configs, _limits):
        yield from part()


def _messages() -> Iterator[Case]:
    table = [
        (
            kind.__name__,
            sample_message(kind),
            "WIRE-4 WIRE-1 WIRE-3",
            "a wrong kind, order or width",
        )
        for kind in MESSAGES
    ]
    marked = small_config("\ufeffe\u0301\0", Profile.SUMMED)
    table += [
        ("empty-list", sample_message(spec.Verdict, named=()), "WIRE-3", "an empty list left out"),
        (
            "raw-text",
            sample_message(spec.Create, config=marked),
            "WIRE-2",
            "text trimmed or normalised",
        ),
    ]
    for name, message, rules, catches in table:
        yield case(ops.SERIALIZE, name, rules, catches, show_message(message))
        yield case(ops.PARSE, name, rules, catches, ops.Serialized(data=serialize(message)))


def _malformed() -> Iterator[Case]:
    end, create = serialize(sample_message(spec.End)), serialize(sample_message(spec.Create))
    verdict = serialize(sample_message(spec.Verdict, named=()))
    opened = serialize(sample_message(spec.Open, to_members=(b"",)))
    room = constants.MAX_MESSAGE_BYTES - len(opened)
    largest = serialize(sample_message(spec.Open, to_members=(bytes(room),)))
    too_large = serialize(sample_message(spec.Open, to_members=(bytes(room + 1),)))
    profile = 7 + len(CONFIG.name.encode())
    invalid = create.replace(CONFIG.to_bytes(), config_bytes(threshold=0))
    for name, data, rules, catches in [
        ("empty", b"", "WIRE-5", "reading past the end"),
        ("version-alone", b"\x02", "WIRE-5", "checking the version before the length"),
        ("version-zero", b"\x00" + end[1:], "WIRE-5 WIRE-4", "refusing only newer versions"),
        ("version-two", b"\x02\xff", "WIRE-5 WIRE-4", "checking the kind before the version"),
        ("kind-zero", b"\x01\x00" + end[2:], "WIRE-5 WIRE-4", "an unknown kind"),
        ("kind-past-the-last", b"\x01\x15" + end[2:], "WIRE-5 WIRE-4", "an unknown kind"),
        ("one-byte-short", end[:-1], "WIRE-5", "a slice that is silently short"),
        ("short-integer", verdict[:-1], "WIRE-5", "an integer read from three bytes"),
        ("trailing-byte", end + b"\x00", "WIRE-5", "ignoring trailing bytes"),
        ("huge-count", verdict[:-4] + b"\xff" * 4, "WIRE-5 WIRE-3", "allocating from a count"),
        ("wrapping-count", verdict[:-4] + words([2**30]), "WIRE-5 WIRE-3", "4 × count in 32 bits"),
        ("huge-length", opened[:-4] + b"\xff" * 4, "WIRE-5 WIRE-2", "a signed length"),
        ("bad-utf8", create[:6] + b"\xff" + create[7:], "WIRE-2", "replacing bad UTF-8"),
        ("overlong-utf8", create[:6] + b"\xc0\x80" + create[8:], "WIRE-2", "a lax decoder"),
        ("surrogate", create[:6] + b"\xed\xa0\x80a" + create[10:], "WIRE-2", "a lax decoder"),
        ("bad-profile", create[:profile] + b"\x02" + create[profile + 1 :], "WIRE-1", "a default"),
        ("bad-config", invalid, "WIRE-5 CONFIG-2", "not checking a Create's configuration"),
        ("bad-config-and-bytes", invalid + b"\x00", "WIRE-5", "checking ranges while reading"),
        ("largest", largest, "WIRE-5", "refusing a message of exactly 4 MiB"),
        ("too-large", too_large, "WIRE-5", "no limit on a message's size"),
    ]:
        yield case(ops.PARSE, name, rules, catches, ops.Serialized(data=data))


def _vectors() -> Iterator[Case]:
    for name, data, catches in [
        ("edges", words([0, 1, 0x01020304, MODULUS - 1]), "big-endian words"),
        ("empty", b"", "failing on an empty vector"),
        ("q", words([0, MODULUS]), "≤ for <, which gives zero two forms"),
        ("top-bit", words([2**31]), "signed words, or masking to 31 bits"),
        ("ragged", words([MODULUS]) + b"\x00", "dropping a partial word"),
    ]:
        yield case(ops.PARSE_VECTOR, name, "WIRE-6", catches, ops.Serialized(data=data))


def config_bytes(**fields: object) -> bytes:
    return CONFIG.model_copy(update=fields).to_bytes()


def _config(name: str, rules: str, catches: str, valid: bool, /, **fields: object) -> Case:
    made = case(ops.CONFIG, name, rules, catches, ops.Serialized(data=config_bytes(**fields)))
    assert (made.error is None) == valid, name
    return made


def _configs() -> Iterator[Case]:
    yield _config("small", "HASH-2 CONFIG-1", "an id from other bytes, or other indices", True)
    for length in (7, 8, 9):
        catches = "rounding the number of chunks down, or adding an empty one"
        yield _config(
            f"chunks-of-{length}", "WIRE-7", catches, True, parameters=length, chunk_size=4
        )
    for profile in Profile:
        for size, threshold in [(1, 1), (4, 1), (5, 2), (5, 3), (6, 3), (7, 7)]:
            yield _config(
                f"quorum-{profile}-{threshold}-of-{size}",
                "CONFIG-4",
                "the other profile's quorum, or one rounded down",
                True,
                profile=profile,
                committee_size=size,
                threshold=threshold,
                min_members=size,
            )
    zeros = dict.fromkeys(["fraction_bits", "pair_threshold", "triple_threshold"], 0)
    yield _config("zeros", "CONFIG-2", "taking 0 for a setting that is missing", True, **zeros)
    counts = ["validation_size", "reputation_interval", "max_failed_rounds"]
    largest = dict.fromkeys(counts, 2**32 - 1) | {"weights": (2**32 - 1,) * 4}
    yield _config("largest-integers", "CONFIG-2", "signed integers", True, **largest)
    trailing = ops.Serialized(data=config_bytes() + b"\x00")
    yield case(ops.CONFIG, "trailing-byte", "WIRE-5", "ignoring trailing bytes", trailing)


def _limits() -> Iterator[Case]:
    """For each limit, the last value within it and the first past it."""
    many: dict[str, object] = {"weights": (1,) * constants.MAX_CLIENTS, "bound": 1}
    large: dict[str, object] = {"threshold": 7, "min_members": 7}
    table: list[tuple[str, str, object, object, dict[str, object]]] = [
        ("shortest-name", "name", "a", "", {}),
        ("longest-name", "name", "é" * 128, "é" * 128 + "a", {}),
        ("first-suite", "suite", 1, 0, {}),
        ("last-suite", "suite", 1, 2, {}),
        ("fewest-parameters", "parameters", 1, 0, {}),
        ("most-parameters", "parameters", 2**30, 2**30 + 1, {}),
        ("smallest-chunk", "chunk_size", 1, 0, {}),
        ("largest-chunk", "chunk_size", 2**18, 2**18 + 1, {}),
        ("most-chunks", "parameters", 8192, 8193, {"chunk_size": 2}),
        ("fewest-clients", "weights", (1, 1), (1,), {"max_participants": 2}),
        ("most-clients", "weights", (1,) * 20_000, (1,) * 20_001, {}),
        ("least-weight", "weights", (5, 5, 5, 1), (5, 5, 5, 0), {}),
        ("fewest-participants", "max_participants", 2, 1, {}),
        ("most-participants", "max_participants", 4, 5, {}),
        ("fewest-included", "min_included", 2, 1, {}),
        ("most-included", "min_included", 3, 4, {"max_participants": 3}),
        ("smallest-committee", "committee_size", 1, 0, {"threshold": 1, "min_members": 1}),
        ("largest-committee", "committee_size", 16, 17, {"min_members": 9}),
        (
            "largest-summed",
            "committee_size",
            7,
            8,
            {"profile": Profile.SUMMED, "threshold": 5, "min_members": 7},
        ),
        (
            "most-forwarded",
            "max_participants",
            16_666,
            16_667,
            many | large | {"committee_size": 7},
        ),
        ("least-threshold", "threshold", 1, 0, {}),
        ("largest-threshold", "threshold", 3, 4, {"min_members": 3}),
        ("fewest-members", "min_members", 2, 1, {}),
        ("members-in-a-quorum", "min_members", 3, 2, {"committee_size": 5}),
        ("most-members", "min_members", 3, 4, {}),
        ("most-fraction-bits", "fraction_bits", 63, 64, {}),
        ("least-bound", "bound", 1, 0, {}),
        ("largest-bound", "bound", 357_913_941, 357_913_942, {"max_participants": 3}),
        ("wrapping-bound", "bound", 2**28 - 1, 2**30, {}),
        ("largest-pair-threshold", "pair_threshold", 5, 6, {}),
        ("largest-triple-threshold", "triple_threshold", 9, 10, {}),
        ("largest-alpha", "reputation_alpha", 2**40, 2**40 + 1, {}),
        ("wrapping-alpha", "reputation_alpha", 0, 2**63, {}),
        ("least-validation", "validation_size", 1, 0, {"reputation_interval": 2}),
        ("fewest-attempts", "max_attempts", 1, 0, {}),
        ("most-attempts", "max_attempts", 16, 17, {}),
        ("fewest-failed-rounds", "max_failed_rounds", 1, 0, {}),
    ]
    for name, field, within, past, others in table:
        rule = "CONFIG-3" if field == "bound" else "CONFIG-2"
        strict, lax = f"a limit on {field} that is too strict", f"a lax or missing limit on {field}"
        yield _config(name, rule, strict, True, **others, **{field: within})
        yield _config(f"past-{name}", rule, lax, False, **others, **{field: past})

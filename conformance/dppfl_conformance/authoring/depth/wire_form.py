"""Long lists, long strings and wide integers in the wire form and in configurations."""

from collections.abc import Iterator

import dppfl_spec as spec
from dppfl_conformance.authoring.common import case
from dppfl_conformance.authoring.wire import CONFIG, config_bytes, sample_message
from dppfl_conformance.cases import Case
from dppfl_conformance.samples import long_vector, noise, words
from dppfl_spec import Message, Profile, serialize
from dppfl_spec import operations as ops
from dppfl_spec.operations.wire import show_message

_NARROW = "a count or a setting in a type that is too narrow, or a sum or product that overflows"


def cases() -> Iterator[Case]:
    yield from _messages()
    yield from _names()
    yield from configs()


def _messages() -> Iterator[Case]:
    digests = tuple(noise(f"digest {n % 61}") for n in range(4096))
    row = tuple(spec.Preference(client=n, level=n % 3) for n in range(1031))
    crowd = CONFIG.model_copy(update={"weights": (1, 2**31, 7, 65_537) * 5000})
    table: dict[str, Message] = {
        "invited": sample_message(spec.OpenRound, invited=(1, 2**32 - 1, 3) * 21_847),
        "named": sample_message(spec.Verdict, named=tuple(range(259))),
        "manifest": sample_message(spec.Release, manifest=digests),
        "row": sample_message(spec.ClientJoin, willingness=row),
        "envelopes": sample_message(spec.Open, to_members=(b"", b"\x01", b"") * 343),
        "envelope": sample_message(spec.Recover, to_members=(long_vector("long", 16_387), b"\0")),
        "roster": sample_message(spec.Create, config=crowd, credentials=digests[:1031]),
        "empty-deal": sample_message(spec.Deal, commitments=(), to_partners=(), to_members=()),
        "integers": sample_message(spec.Sum, round=2**32 - 1, step=2**31, index=2**31 + 65_537),
        "attempt": sample_message(spec.UploadChunk, round=2**31, attempt=2**32 - 2, index=2**16),
    }
    for name, message in table.items():
        data = ops.Serialized(data=serialize(message))
        yield case(ops.SERIALIZE, f"size/{name}", "WIRE-3 WIRE-2", _NARROW, show_message(message))
        yield case(ops.PARSE, f"size/{name}", "WIRE-5 WIRE-3", _NARROW, data)
    for name, message, count in [
        ("digests", sample_message(spec.Release, manifest=()), 2**27),
        ("envelopes", sample_message(spec.Open, to_members=()), 2**31),
        ("entries", sample_message(spec.ClientJoin, willingness=()), 2**16),
    ]:
        data = ops.Serialized(data=serialize(message)[:-4] + words([count]))
        yield case(ops.PARSE, f"size/too-few-{name}", "WIRE-5 WIRE-3", _NARROW, data)


def named(name: bytes) -> bytes:
    """A configuration's bytes with a name that need not be text."""
    return words([len(name)]) + name + CONFIG.to_bytes()[4 + len(CONFIG.name.encode()) :]


NAMES = {
    "replacement-character": "a\ufffdb".encode(),
    "noncharacters": "\uffff\U0010ffff".encode(),
    "marks-and-spaces": '\ufeff <a>&"\\\u2028\0e\u0301\n'.encode(),
    "256-bytes-of-emoji": "🌱".encode() * 64,
    "past-the-last-character": b"\xf4\x90\x80\x80",
    "cut-character": b"a\xe2\x82",
    "paired-surrogates": b"\xed\xa0\xbd\xed\xb8\x80",
    "overlong-of-three": b"\xe0\x80\xaf",
    "513-bytes": b"a" * 513,
}


def _names() -> Iterator[Case]:
    catches = "a check of UTF-8 that is too strict or too lax, or text that is changed on the way"
    for name, text in NAMES.items():
        data = ops.Serialized(data=bytes([1, spec.Create.KIND]) + named(text) + words([0]))
        parsed = case(ops.PARSE, f"coincidence/{name}", "WIRE-2", catches, data)
        yield parsed
        config = ops.Serialized(data=named(text))
        yield case(ops.CONFIG, f"coincidence/{name}", "WIRE-2 HASH-2", catches, config)
        if parsed.output:
            shown = show_message(spec.parse(data.data))
            yield case(ops.SERIALIZE, f"coincidence/{name}", "WIRE-2", catches, shown)


def configs() -> Iterator[Case]:
    table: dict[str, dict[str, object]] = {}
    for field, value in CONFIG:
        if isinstance(value, int) and field != "suite":
            wide = [value + 2**8, value + 2**16, value | 2**31, 2**32 - 1]
            table |= {f"{field}-{number}": {field: number} for number in wide}
    table["bound-that-wraps-to-4"] = {"bound": 2**30 + 1}
    table["4096-chunks-and-an-element"] = {"parameters": 2**30 - 4095, "chunk_size": 2**18 - 1}
    table["4096-chunks"] = {"parameters": 2**30 - 4096, "chunk_size": 2**18 - 1}
    table["interval-256-without-validation"] = {"reputation_interval": 256}
    table["last-of-many-weights-is-zero"] = {"weights": (1,) * 1030 + (0,)}
    table["weights-of-256"] = {"weights": (256, 65_536, 2**31, 2**31)}
    table["65540-clients"] = {"weights": (1,) * 65_540}
    many: dict[str, object] = {"weights": (1,) * 20_000, "bound": 53_687}
    for count, size in [
        (6666, 16),
        (6667, 16),
        (20_000, 6),
        (20_000, 7),
        (10_000, 11),
        (10_001, 11),
        (9090, 12),
        (9091, 12),
    ]:
        settings = {"max_participants": count, "committee_size": size, "min_members": size}
        table[f"{size}-members-for-{count}"] = many | settings
    table["7-summed-for-20000"] = table["7-members-for-20000"] | {"profile": Profile.SUMMED}
    table["bound-past-20000"] = table["6-members-for-20000"] | {"bound": 53_688}
    for count, bound in [
        (4, 2**29),
        (5, 2**32 // 5 + 1),
        (8, 2**29),
        (20_000, 2**32 // 20_000 + 1),
    ]:
        overflowing = {"weights": (1,) * count, "max_participants": count, "bound": bound}
        table[f"bound-that-overflows-for-{count}"] = overflowing
    table["weights-that-sum-to-zero"] = {"weights": (2**30,) * 4}
    table["bound-of-the-sample"] = many | {"bound": 2**28 - 1}
    for profile, size, threshold, quorum in [
        *[(Profile.PAPER, 16, 2, 9), (Profile.PAPER, 16, 12, 12), (Profile.PAPER, 6, 2, 4)],
        *[(Profile.SUMMED, 7, 2, 5), (Profile.SUMMED, 7, 5, 6), (Profile.SUMMED, 4, 3, 4)],
    ]:
        committee = {"profile": profile, "committee_size": size, "threshold": threshold}
        for fewest in (quorum, quorum - 1):
            name = f"{profile}-{threshold}-of-{size}-with-{fewest}"
            table[name] = committee | {"min_members": fewest}
    for name, fields in table.items():
        data = ops.Serialized(data=config_bytes(**fields))
        rule = "CONFIG-3" if name.startswith("bound") else "CONFIG-2"
        yield case(ops.CONFIG, f"size/{name.replace('_', '-')}", rule, _NARROW, data)

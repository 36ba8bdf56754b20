"""How a file of cases shortens hex strings of a megabyte."""

import re
from hashlib import sha256

from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_json

from dppfl_spec.operations.lines import MAX_LINE_BYTES

_LONG = 8192
_REPEATS = re.compile(r"(.{8})\1{63,}+")
_MAY_HOLD_ENVELOPES = ("message", "envelope")  # Their right bytes are many.
_RUNS = TypeAdapter(list[tuple[str, int]])


def digest_of(text: str) -> JsonValue:
    return {"$sha256": sha256(text.encode()).hexdigest()}


def _is_digest(value: JsonValue) -> bool:
    return isinstance(value, dict) and "$sha256" in value


def holds_digest(value: JsonValue) -> bool:
    return b'{"$sha256":' in to_json(value)


def with_digests_filled(expected: JsonValue, actual: JsonValue) -> JsonValue:
    """`expected`, with each digest replaced by the string of `actual` that has it, if one does."""
    if _is_digest(expected):
        return actual if isinstance(actual, str) and digest_of(actual) == expected else expected
    if isinstance(expected, dict) and isinstance(actual, dict):
        return {key: with_digests_filled(item, actual.get(key)) for key, item in expected.items()}
    if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
        return list(map(with_digests_filled, expected, actual))
    return expected


def shorten(value: JsonValue, *, digests: bool) -> JsonValue:
    """Write long strings as runs or, if allowed and they have none, as digests."""
    if isinstance(value, dict):
        return {
            key: shorten(item, digests=digests and key not in _MAY_HOLD_ENVELOPES)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [shorten(item, digests=digests) for item in value]
    if not isinstance(value, str) or len(value) < _LONG:
        return value
    runs: list[JsonValue] = []
    position = 0
    for match in _REPEATS.finditer(value):
        runs += [[value[position : match.start()], 1], [match[1], len(match[0]) // 8]]
        position = match.end()
    if runs:
        return {"$runs": [*runs, [value[position:], 1]]}
    return digest_of(value) if digests else value


def lengthen(value: JsonValue) -> JsonValue:
    """Write out the runs of one input or output, which must then still fit on a line."""
    room = MAX_LINE_BYTES

    def visit(value: JsonValue) -> JsonValue:
        nonlocal room
        if isinstance(value, list):
            return list(map(visit, value))
        if not isinstance(value, dict):
            return value
        if "$runs" not in value:
            return {key: visit(item) for key, item in value.items()}
        runs = _RUNS.validate_python(value["$runs"])
        room -= sum(len(text) * abs(times) for text, times in runs)
        if room < 0:
            raise ValueError(f"the runs are longer than {MAX_LINE_BYTES // 2**20} MiB")
        return "".join(text * times for text, times in runs)

    return visit(value)

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from dppfl_spec import (
    MODULUS,
    Code,
    Config,
    End,
    Message,
    Refusal,
    chunk_digest,
    parse,
    parse_elements,
    serialize,
)
from dppfl_spec.equations.randomness import expand_in
from dppfl_spec.hashing import Hashing
from dppfl_spec.records import U32
from dppfl_spec.suites import SUITES
from dppfl_spec.versions import VERSIONS, parse_any
from dppfl_spec.wire import WireForm
from tests.reference.scene import Scene

END = serialize(End(task=bytes(32)))


@pytest.fixture(scope="module")
def wires():
    scene = Scene(clients=3)
    scene.play()
    return [serialize(message) for message in scene.state.messages.values()]


@given(st.data())
def test_whatever_parses_has_exactly_one_binary_form(wires, data):
    damaged = bytearray(data.draw(st.sampled_from(wires)))
    damaged[data.draw(st.integers(0, len(damaged) - 1))] = data.draw(st.integers(0, 255))
    try:
        message = parse(bytes(damaged))
    except Refusal as refusal:
        assert refusal.code in (Code.MALFORMED, Code.UNSUPPORTED_VERSION, Code.BAD_CONFIG)
    else:
        assert serialize(message) == damaged


@pytest.mark.parametrize(
    ("read", "data", "code"),
    [
        (parse, END + b"\0", Code.MALFORMED),
        (parse, END[:-1], Code.MALFORMED),
        (parse, b"\2" + END[1:], Code.UNSUPPORTED_VERSION),
        (parse, bytes(4 * 2**20 + 1), Code.TOO_LARGE),
        (parse, b"\1\x14" + bytes(40) + b"\xff" * 4, Code.MALFORMED),
        (parse_elements, MODULUS.to_bytes(4, "little"), Code.NOT_IN_FIELD),
        (parse_elements, bytes(5), Code.MALFORMED),
    ],
    ids=["trailing", "short", "version", "large", "count past the end", "q", "part of a word"],
)
def test_bad_bytes_are_refused(read, data, code):
    with pytest.raises(Refusal) as refused:
        read(data)
    assert refused.value.code is code


def test_messages_are_frozen_and_strict():
    with pytest.raises(ValidationError):
        End(task=bytes(32)).task = bytes(32)
    with pytest.raises(ValidationError):
        End(task="0" * 32)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"clip_range": 0}, "clip_range is 0, .* such as 8"),
        ({"clip_range": -1}, "clip_range is -1, .* such as 8"),
        ({"clip_range": float("nan")}, "clip_range is nan"),
        ({"threshold": 6}, "threshold is 6, but must be from 1 to 5"),
        ({"clients": 1000, "fraction_bits": 20}, "fraction_bits is 20, but must be from 0 to 17"),
        ({"weights": [0, 0, 0]}, "each weight is 0"),
        ({"min_included": -1}, "min_included is -1"),
        ({"clients": 10**12}, "clients is 1000000000000"),
    ],
)
def test_a_bad_setting_is_named_with_a_value_that_works(settings, words):
    with pytest.raises(Refusal, match=words):
        Config.create(**{"clients": 3, "parameters": 1, **settings})


class Ping(Message):
    KIND = End.KIND
    count: U32


def test_a_version_in_the_table_parses_beside_protocol_1_and_not_as_it(monkeypatch):
    monkeypatch.setitem(VERSIONS, 9, WireForm(9, [Ping]))
    ping = VERSIONS[9].serialize(Ping(count=7))
    assert ping == bytes([9, End.KIND, 7, 0, 0, 0])
    assert [parse_any(ping), parse_any(END)] == [Ping(count=7), End(task=bytes(32))]
    with pytest.raises(Refusal, match=r"UNSUPPORTED_VERSION: version 9 is not 1$"):
        parse(ping)
    with pytest.raises(Refusal, match="UNSUPPORTED_VERSION: version 200 is not 1 or"):
        parse_any(b"\xc8" + END[1:])


def test_versions_share_no_digest():
    assert Hashing(1).chunk_digest(b"") == chunk_digest(b"") != Hashing(9).chunk_digest(b"")


def test_another_suite_changes_the_keystream_and_keeps_the_second_lane(monkeypatch):
    lanes = [np.array(words, "<u4").tobytes() for words in ([2**31 + 5, MODULUS], [6, 7])]
    monkeypatch.setitem(SUITES, 9, lambda key, lane, size: lanes[lane][:size])
    assert expand_in(9, bytes(32), 2).tolist() == [5, 7]

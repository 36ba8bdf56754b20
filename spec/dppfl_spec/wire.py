"""The canonical binary form of messages and of vectors."""

import numpy as np
from numpy.typing import NDArray

from dppfl_spec.constants import ELEMENT_BYTES, MAX_MESSAGE_BYTES, MODULUS, VERSION
from dppfl_spec.errors import Code, require
from dppfl_spec.messages import MESSAGES, Message

_BY_KIND = {kind.KIND: kind for kind in MESSAGES}


def serialize(message: Message) -> bytes:
    """WIRE-4: the version, the kind, then the fields."""
    return bytes([VERSION, message.KIND]) + message.to_bytes()


def parse(data: bytes) -> Message:
    """WIRE-5: the message that is exactly these bytes."""
    require(len(data) <= MAX_MESSAGE_BYTES, Code.TOO_LARGE, "a message is at most 4 MiB")
    require(len(data) >= 2, Code.MALFORMED, "the bytes end too early")
    require(data[0] == VERSION, Code.UNSUPPORTED_VERSION, f"version {data[0]} is not {VERSION}")
    require(data[1] in _BY_KIND, Code.MALFORMED, f"no message has kind {data[1]}")
    return _BY_KIND[data[1]].from_bytes(data[2:])


def parse_elements(data: bytes) -> NDArray[np.uint32]:
    """WIRE-6: little-endian words, each below q. The result is a read-only view of `data`."""
    require(len(data) % ELEMENT_BYTES == 0, Code.MALFORMED, "a vector is whole 4-byte words")
    elements = np.frombuffer(data, "<u4")
    require(elements.max(initial=0) < MODULUS, Code.NOT_IN_FIELD, "an element is not below q")
    return elements

"""The canonical binary form of messages and of vectors."""

from collections.abc import Collection, Iterable
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from dppfl_spec.constants import ELEMENT_BYTES, MAX_MESSAGE_BYTES, MODULUS
from dppfl_spec.errors import Code, Refusal, require
from dppfl_spec.messages import Message

MessageT_co = TypeVar("MessageT_co", bound=Message, covariant=True)


class WireForm(Generic[MessageT_co]):
    """How one protocol version's messages are written and read."""

    def __init__(self, version: int, messages: Iterable[type[MessageT_co]]) -> None:
        self.version = version
        self._by_kind = {kind.KIND: kind for kind in messages}

    def serialize(self, message: Message) -> bytes:
        """WIRE-4: the version, the kind, then the fields."""
        return bytes([self.version, message.KIND]) + message.to_bytes()

    def parse(self, data: bytes) -> MessageT_co:
        """WIRE-5: the message that is exactly these bytes."""
        version_of(data, among=[self.version])
        require(data[1] in self._by_kind, Code.MALFORMED, f"no message has kind {data[1]}")
        return self._by_kind[data[1]].from_bytes(data[2:])


def version_of(data: bytes, among: Collection[int]) -> int:
    """WIRE-5: a message's version, after the checks that are the same in every version."""
    require(len(data) <= MAX_MESSAGE_BYTES, Code.TOO_LARGE, "a message is at most 4 MiB")
    require(len(data) >= 2, Code.MALFORMED, "the bytes end too early")
    if data[0] not in among:
        known = " or ".join(map(str, among))
        raise Refusal(Code.UNSUPPORTED_VERSION, f"version {data[0]} is not {known}")
    return data[0]


def parse_elements(data: bytes) -> NDArray[np.uint32]:
    """WIRE-6: little-endian words, each below q. The result is a read-only view of `data`."""
    require(len(data) % ELEMENT_BYTES == 0, Code.MALFORMED, "a vector is whole 4-byte words")
    elements = np.frombuffer(data, "<u4")
    require(elements.max(initial=0) < MODULUS, Code.NOT_IN_FIELD, "an element is not below q")
    return elements

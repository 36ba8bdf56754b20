"""Protocol 1's wire form, under its public names."""

from dppfl_spec.messages import Message
from dppfl_spec.v1 import VERSION
from dppfl_spec.v1.messages import MESSAGES, AnyMessage
from dppfl_spec.wire import WireForm

WIRE_FORM: WireForm[AnyMessage] = WireForm(VERSION, MESSAGES)


def serialize(message: Message) -> bytes:
    """WIRE-4: the version, the kind, then the fields."""
    return WIRE_FORM.serialize(message)


def parse(data: bytes) -> Message:
    """WIRE-5: the message of protocol 1 that is exactly these bytes."""
    return WIRE_FORM.parse(data)

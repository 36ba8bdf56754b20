"""Messages as the operations `parse` and `serialize` show them."""

from dppfl_spec.messages import MESSAGES, Message
from dppfl_spec.operations.lines import dump, load
from dppfl_spec.operations.primitives import Parsed
from dppfl_spec.operations.service import BadRequest

_BY_NAME = {kind.__name__: kind for kind in MESSAGES}


def show_message(message: Message) -> Parsed:
    return Parsed(kind=type(message).__name__, fields=dump(message))


def shown_message(parsed: Parsed) -> Message:
    if parsed.kind not in _BY_NAME:
        raise BadRequest(f"no message is called {parsed.kind[:40]!r}")
    try:
        return load(_BY_NAME[parsed.kind], parsed.fields)
    except ValueError as error:
        raise BadRequest(str(error)) from None

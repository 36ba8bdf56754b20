"""Messages that no honest party would send now: old, misaddressed, or wrong in several ways."""

from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.tampering import edited, flip, with_payload
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import Dice, words
from dppfl_spec import MODULUS, Chunk, Create, End, Outgoing, parse, serialize

_OFFSETS = (1, 1, -1, -1, 10, 2**8, 2**16, 2**31)
"""The large ones vanish in a narrow type."""


def stray(
    dice: Dice, script: Script, task: PlayedTask, due: tuple[int, Outgoing] | None = None
) -> None:
    """Send one, made from an earlier step of any task or from the message that is `due`."""
    if due and dice.one_in(2):
        credential, sent = task.state.credentials[due[0]], due[1]
    else:
        step = dice.pick(dice.pick([script.steps, script.steps[-20:]]))
        credential = list(script.senders)[step.sender]
        sent = Outgoing(parse(step.message), step.payload)
        if dice.one_in(2):
            sent = _readdressed(sent, task)
    if not isinstance(sent.message, Create | End):
        for _ in range(dice.pick([0, 1, 1, 2])):
            sent = _spoilt(dice, sent)
    if dice.one_in(4):
        near = task.state.credentials[task.config.members[0] - 2 :]
        credential = dice.pick(dice.pick([near, list(script.senders)]))
    script.send(credential, serialize(sent.message), sent.payload)


def _readdressed(sent: Outgoing, task: PlayedTask) -> Outgoing:
    if not task.state.rounds:
        return sent
    now = {**task.position, "attempt": task.round.attempt}
    return edited(sent, **{name: now[name] for name, _ in sent.message if name in now})


def _spoilt(dice: Dice, sent: Outgoing) -> Outgoing:
    variants = [Outgoing(sent.message, sent.payload + bytes(4))]
    if isinstance(sent.message, Chunk):
        outside = words([dice.pick([MODULUS, 2**31, 2**32 - 1])])
        variants += [with_payload(sent, sent.payload[:-4] + last) for last in (outside, bytes(4))]
    for name, value in sent.message:
        values: list[object] = []
        if isinstance(value, int):
            values = [(value + dice.pick(_OFFSETS)) % 2**32 for _ in range(2)]
        elif isinstance(value, tuple) and value:
            values = [dice.pick([value[:-1], value + value[-1:], value[::-1], ()])]
        elif name in ("task", "digest", "model_digest"):
            values = [flip(value, dice.below(32))]
        elif name == "key":
            values = [dice.pick([bytes(32), value[:-1] + b"\x80", flip(value, 9)])]
        variants += [edited(sent, **{name: changed}) for changed in values]
    return dice.pick(variants)

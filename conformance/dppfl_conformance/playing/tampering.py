"""Ways in which a party's messages can go wrong before they reach the ledger."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from dppfl_conformance.samples import words
from dppfl_reference import Party
from dppfl_spec import MODULUS, Decline, Outgoing, chunk_digest, parse_elements

Tampering: TypeAlias = Callable[[Party, Sequence[Outgoing]], Sequence[Outgoing]]


def edited(outgoing: Outgoing, **fields: object) -> Outgoing:
    return Outgoing(outgoing.message.model_copy(update=fields), outgoing.payload)


def with_payload(chunk: Outgoing, payload: bytes) -> Outgoing:
    return Outgoing(edited(chunk, digest=chunk_digest(payload)).message, payload)


def flip(data: bytes, position: int = -1) -> bytes:
    changed = bytearray(data)
    changed[position] ^= 1
    return bytes(changed)


def silent(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
    return ()


def sets(**fields: object) -> Tampering:
    return lambda party, outgoing: [*outgoing[:-1], edited(outgoing[-1], **fields)]


def flips(field: str, *positions: int) -> Tampering:
    """Spoil items of one list in the message."""

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        items = enumerate(getattr(outgoing[0].message, field))
        spoilt = tuple(flip(item) if position in positions else item for position, item in items)
        return [edited(outgoing[0], **{field: spoilt})]

    return tamper


def swaps(field: str, first: int, second: int) -> Tampering:
    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        items = list(getattr(outgoing[0].message, field))
        items[first], items[second] = items[second], items[first]
        return [edited(outgoing[0], **{field: tuple(items)})]

    return tamper


def reseals(purpose: str, member: int, plaintext: bytes) -> Tampering:
    """Send one member an envelope that opens, with other contents."""

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        envelopes = list(dict(outgoing[0].message)["to_members"])
        position = [other for other in party.round.members if other != party.index].index(member)
        (envelopes[position],) = party.seal_each(purpose, [member], lambda _: plaintext)
        return [edited(outgoing[0], to_members=tuple(envelopes))]

    return tamper


def rewrites(
    parties: Callable[[int], Party], purpose: str, member: int, change: Callable[[bytes], bytes]
) -> Tampering:
    """The same, with contents made from the true ones."""

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        recipients = [other for other in party.round.members if other != party.index]
        envelopes = dict(outgoing[0].message)["to_members"]
        plain = parties(member).open_mine(purpose, party.index, recipients, envelopes) or b""
        return reseals(purpose, member, change(plain))(party, outgoing)

    return tamper


def unfinished(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
    """A vector's chunks without their manifest."""
    return outgoing[:-1]


def declines(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
    """The chunks of an upload, and then a `Decline`."""
    return [*outgoing[:-1], Outgoing(Decline(**party.address))]


def together(*tamperings: Tampering) -> Tampering:
    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        for each in tamperings:
            outgoing = each(party, outgoing)
        return outgoing

    return tamper


def shifts(by: int = 1, chunk: int = 0, element: int = -1) -> Tampering:
    """Add to one element of one chunk, and send a manifest that matches."""

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        *chunks, last = outgoing
        elements = parse_elements(chunks[chunk].payload).tolist()
        elements[element] = (elements[element] + by) % MODULUS
        chunks[chunk] = with_payload(chunks[chunk], words(elements))
        return [*chunks, edited(last, manifest=tuple(chunk_digest(c.payload) for c in chunks))]

    return tamper

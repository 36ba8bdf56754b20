"""What looks right to a shortcut: good items in the wrong places, and equal bytes used twice."""

from collections.abc import Iterator

from dppfl_conformance.authoring.common import ALONE, CHECKING, asked, finish, hollow, started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import (
    Tampering,
    edited,
    flip,
    rewrites,
    sets,
    silent,
    swaps,
    together,
)
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import words
from dppfl_spec import MODULUS, Code, Deal, Outgoing, Phase, Profile, Resume, Status
from dppfl_spec.equations import derive

_SWAPPED = "checking a list as a set or by a checksum, and not item by item"


def cases() -> Iterator[Case]:
    for profile in Profile:
        yield from _swapped_deals(profile)
        yield from (script(profile) for script in (_known_payloads, _equal_sums, _other_counts))
    yield from _swapped_shares()
    yield from _unreduced()


def _reorders(task: PlayedTask, purpose: str, member: int, size: int) -> Tampering:
    """The first two items of an envelope's contents change places."""
    return rewrites(
        task.party, purpose, member, lambda b: b[size : 2 * size] + b[:size] + b[2 * size :]
    )


def _swapped_deals(profile: Profile) -> Iterator[Case]:
    task = started("swapped", profile, 7, committee_size=4, threshold=2)
    task.willingness = {client: {j: 2 for j in range(3) if j != client} for client in range(3)}
    task.turn()
    mishaps = {n: swaps("commitments", n - 2, n - 1) for n in (2, 3, 4)}
    mishaps[5] = swaps("to_members", 0, 1)
    if profile is Profile.SUMMED:
        mishaps[6] = _reorders(task, "escrow", 7, 32)
    task.turn(mishaps)
    task.turn()
    if profile is Profile.PAPER:
        task.turn({1: swaps("to_members", 0, 3), 3: silent, 4: silent, 5: silent})
        yield asked(task, 8, "coincidence/swapped-recover", "PAPER-5", _SWAPPED)
        task.turn({9: silent})
    for member in (7, 8, 10):
        yield asked(task, member, f"coincidence/swapped-{member}", CHECKING[profile], _SWAPPED)

    task = started("swapped partners", profile, 3, **ALONE)
    task.turn()
    task.turn({0: swaps("to_partners", 0, 1)})
    yield asked(task, 2, "coincidence/swapped-partners", "CLIENT-5", _SWAPPED)


def _swapped_shares() -> Iterator[Case]:
    task = started("swapped shares", Profile.PAPER, 3, committee_size=3, threshold=2)
    task.until(Phase.OPEN)
    task.turn(dict.fromkeys(task.config.clients, silent))
    task.turn({4: _reorders(task, "recover", 3, 36), 5: silent})
    yield asked(task, 3, "coincidence/swapped-shares", "PAPER-6 PAPER-5", _SWAPPED)


def _plus_q(plain: bytes) -> bytes:
    """The last element stays the same modulo q."""
    return plain[:-4] + words([int.from_bytes(plain[-4:], "little") + MODULUS])


def _unreduced() -> Iterator[Case]:
    catches = "reducing a word of q or more, which makes a bad seed or share pass for the true one"
    task = started("unreduced", Profile.PAPER, 4, committee_size=3, threshold=2)
    task.turn()
    escrow = rewrites(task.party, "escrow", 4, _plus_q)
    # Client 3 also records the hash of those very bytes, so only their range is wrong.
    (deal,) = (item.message for item in task.honest(3))
    assert isinstance(deal, Deal)
    share = task.party(4).open_mine("escrow", 3, task.round.members, deal.to_members) or b""
    digest = derive("share hash", _plus_q(share), task.round.context, 3, 1)
    hashed = sets(commitments=(deal.commitments[0], digest, *deal.commitments[2:]))
    task.turn({2: escrow, 3: together(escrow, hashed)})
    task.turn()
    task.turn({0: rewrites(task.party, "open", 4, _plus_q), 1: silent, 2: silent, 3: silent})
    yield asked(task, 4, "coincidence/unreduced-recover", "PAPER-5", catches)

    def first_plus_q(plain: bytes) -> bytes:
        return _plus_q(plain[:36]) + plain[36:]

    task.turn({5: rewrites(task.party, "recover", 4, first_plus_q), 6: silent})
    yield asked(task, 4, "coincidence/unreduced-verdict", "PAPER-6 PAPER-5", catches)


def _known_payloads(profile: Profile) -> Case:
    """Each payload is in the store already, under a digest that was checked for another place."""
    task = hollow("coincidence/known-payloads", profile, 2, parameters=5, chunk_size=2, **ALONE)
    catches = "skipping a check of a payload whose digest is known"
    task.start()
    for phase, sender in [(Phase.UPLOAD, 0), (Phase.RELEASE, 2)]:
        task.until(phase)
        first, second, short, last = task.honest(sender)
        task.accept(sender, short)
        task.refuse(Code.BAD_PAYLOAD, sender, edited(short, index=0), catches)
        task.accept(sender, first)
        task.refuse(Code.BAD_CHUNK, sender, edited(first, index=3), catches)
        for payload in (b"", flip(first.payload, 0), second.payload):
            for index in (0, 1):
                again = Outgoing(edited(first, index=index).message, payload)
                task.refuse(Code.BAD_PAYLOAD, sender, again, catches)
        task.refuse(Code.BAD_PAYLOAD, sender, edited(first, index=2), catches)
        task.accept(sender, second)
        (swapped,) = swaps("manifest", 0, 1)(task.party(sender), [last])
        task.refuse(Code.INCOMPLETE, sender, swapped, _SWAPPED)
    task.until(Phase.DONE)
    return finish(task, "TX-4 SUBMIT-4", catches)


def _equal_sums(profile: Profile) -> Case:
    """A chunk of S comes again in the same round, in the next, and as somebody's upload."""
    task = hollow("coincidence/equal-sums", profile, 2, parameters=3, chunk_size=1, **ALONE)
    task.uploads = {0: [5, 0, 6], 1: [0, 0, 5]}
    for sums in ([5, 6, 5], [5, 7, 8], [5, 7, 8], [0, 0, 0], [8, 0, 11], [6, 6, 6]):
        task.sums = sums
        task.start()
        task.until(Phase.DONE)
        task.script.read()
    return finish(task, "ROUND-9 ROUND-8", "removing stored bytes that something else still names")


def _other_counts(profile: Profile) -> Case:
    """Ten are enrolled, nine invited, eight join, five upload, and four are in U."""
    task = hollow("coincidence/other-counts", profile, 10, parameters=2, max_participants=9)
    limit = 4 * task.config.bound
    task.willingness = {client: {client ^ 1: 2} for client in range(8)}
    for sums in ([limit + 1, 0], [limit, -limit], [0, -limit - 1]):
        task.sums = sums
        task.start(range(9))
        task.turn({8: silent})
        task.turn({7: silent})
        task.turn({5: silent})
        assert task.round.included == (0, 1, 2, 3)
        task.until(Phase.VERIFY)
        (outsider,) = sets(named=(4,))(task.party(10), task.honest(10))
        task.refuse(Code.BAD_VERDICT, 10, outsider, "taking those that uploaded for U")
        task.until(Phase.DONE)
        task.note("a limit from another count than |U|", "ROUND-8")
        if task.state.task.status is not Status.READY:
            task.accept(task.config.operator, Resume(task=task.id, round=task.round.number))
    return finish(task, "ROUND-8 ROUND-4", "taking another set of clients for U")

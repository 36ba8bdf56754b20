"""Vectors for the contract: what it refuses, and in which order it checks."""

from collections.abc import Iterator

from dppfl_conformance.authoring.common import small_config, started
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.tampering import edited, flip, silent, with_payload
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import noise, words
from dppfl_spec import (
    MODULUS,
    Abandon,
    Advance,
    Close,
    Code,
    Decline,
    End,
    Open,
    Outgoing,
    Phase,
    Preference,
    Profile,
    Rebind,
    Resume,
    Sum,
    serialize,
)


def cases() -> Iterator[Case]:
    for profile in Profile:
        for part in (_creating, _opening, _rebinding, _joining, _closing, _dealing, _uploading):
            yield part(profile)
        yield _releasing(profile)
    yield _recovering()


def _finish(task: PlayedTask, catches: str) -> Case:
    return task.contract_case(task.config.name, catches, "TX-6")


def _creating(profile: Profile) -> Case:
    task = PlayedTask(small_config(f"{profile}/creating", profile, 2))
    refuse, operator, stranger = task.refuse, task.config.operator, task.stranger
    create, end = Outgoing(task.creation()), End(task=task.id)
    roster, data = task.creation().credentials, serialize(task.creation())
    invalid = edited(create, config=task.config.model_copy(update={"bound": 2**29}))
    refuse(Code.MALFORMED, stranger, data[:-1], "looking at the sender before parsing")
    refuse(Code.UNSUPPORTED_VERSION, operator, b"\x02" + data[1:], "ignoring the version")
    refuse(Code.BAD_CONFIG, operator, invalid, "a task whose sum can wrap", "CONFIG-3")
    refuse(Code.UNKNOWN_TASK, operator, end, "a task that exists though its Create was refused")
    refuse(Code.BAD_ROSTER, operator, edited(create, credentials=roster[:-1]), "a short roster")
    refuse(Code.BAD_ROSTER, operator, edited(create, credentials=task.credentials), "a long one")
    twice = edited(create, credentials=(roster[1], *roster[1:]))
    refuse(Code.BAD_ROSTER, operator, twice, "one credential for two parties")
    refuse(Code.NOT_ENROLLED, stranger, create, "a task made by somebody who is not in it")
    refuse(Code.WRONG_ROLE, 0, create, "a task made by a client")
    refuse(Code.BAD_PAYLOAD, operator, Outgoing(create.message, b"\0"), "ignoring a payload")
    task.accept(operator, create, "a wrong first state or receipt", "TASK-1", "TX-7")
    task.accept(operator, create, "refusing a repeat, or making the task afresh", "TX-5")
    hijack = edited(create, credentials=(*roster[:-1], task.credentials[stranger]))
    refuse(Code.CONFLICT, stranger, hijack, "a second Create taking the task over")
    refuse(Code.UNKNOWN_TASK, stranger, End(task=flip(task.id)), "the sender before the task")
    refuse(Code.NOT_ENROLLED, stranger, end, "serving a stranger")
    refuse(Code.WRONG_ROLE, 0, Outgoing(end, b"\0"), "the payload before the role")
    refuse(Code.NOT_HALTED, operator, Resume(task=task.id, round=9), "the round before the status")
    refuse(Code.WRONG_ROUND, operator, Abandon(task=task.id, round=0), "a round 0")
    task.accept(operator, end, "not ending the task", "TASK-7")
    task.accept(operator, end, "refusing a repeated End", "TX-5")
    refuse(Code.TASK_ENDED, task.config.coordinator, task.opening(), "a round after the end")
    refuse(Code.TASK_ENDED, operator, Resume(task=task.id, round=0), "resuming an ended task")
    late = Rebind(task=task.id, serial=5, party=0, credential=task.credentials[stranger])
    refuse(Code.TASK_ENDED, operator, late, "rebinding in an ended task")
    return _finish(task, "mistakes in creating and ending a task")


def _opening(profile: Profile) -> Case:
    task = PlayedTask(small_config(f"{profile}/opening", profile, max_participants=3))
    refuse, coordinator, operator = task.refuse, task.config.coordinator, task.config.operator
    task.accept(operator, task.creation())
    first, other = Outgoing(task.opening()), noise("another model")
    refuse(Code.WRONG_ROLE, operator, first, "the operator acting as the coordinator")
    early = edited(first, round=2, invited=())
    refuse(Code.WRONG_ROUND, coordinator, early, "skipping a round, or the sample first")
    refuse(Code.WRONG_ROUND, coordinator, edited(first, round=0), "counting rounds from 0")
    wrong = edited(first, model_digest=other, invited=())
    refuse(Code.WRONG_MODEL, coordinator, wrong, "starting from any model")
    for invited, catches in [
        ((0,), "fewer than min_included"),
        ((0, 1, 2, 3), "more than max_participants, so that the sum can wrap"),
        ((1, 0, 2), "a sample out of order"),
        ((0, 1, 1), "a client invited twice"),
        ((0, 0, 1), "a repeat that is not at the end"),
        ((0, 1, 4), "a member invited as a client"),
    ]:
        refuse(Code.BAD_SAMPLE, coordinator, edited(first, invited=invited), catches)
    task.accept(coordinator, first, "a wrong first header", "TASK-2")
    refuse(Code.CONFLICT, coordinator, edited(first, invited=(1, 2)), "the status before the slot")
    refuse(Code.ROUND_RUNNING, coordinator, edited(first, round=3), "two rounds at once")
    refuse(Code.ROUND_RUNNING, operator, End(task=task.id), "ending in the middle of a round")
    join, abandon = task.honest(0)[0], Abandon(task=task.id, round=1)
    refuse(Code.WRONG_ROLE, coordinator, abandon, "the coordinator acting as the operator")
    task.accept(operator, abandon, "a wrong record of an abandoned round", "TASK-3", "TASK-4")
    task.accept(operator, abandon, "counting one failure twice", "TX-5")
    refuse(Code.WRONG_PHASE, 0, join, "joining a round that is over")
    refuse(Code.WRONG_PHASE, coordinator, Close(task=task.id, round=1, step=7), "the step first")
    task.model_digest = other
    task.accept(coordinator, task.opening((1, 3)), "the first model in every round", "TASK-2")
    refuse(Code.WRONG_PHASE, 0, join, "taking an old round's message for the new one")
    return _finish(task, "mistakes in opening and abandoning a round")


def _rebinding(profile: Profile) -> Case:
    task = started(f"{profile}/rebinding", profile, 2)
    refuse, operator, new = task.refuse, task.config.operator, task.stranger
    rebind = Outgoing(Rebind(task=task.id, serial=0, party=0, credential=task.credentials[new]))
    refuse(Code.WRONG_ROLE, 0, rebind, "a party rebinding itself")
    refuse(Code.WRONG_SERIAL, operator, edited(rebind, serial=1, party=99), "any serial")
    refuse(Code.BAD_ROSTER, operator, edited(rebind, party=new), "a party past the last")
    taken = edited(rebind, credential=task.credentials[1])
    refuse(Code.BAD_ROSTER, operator, taken, "one credential for two parties")
    task.accept(operator, rebind, "refusing a rebind during a round", "TASK-6")
    join = task.honest(0)[0]
    refuse(Code.NOT_ENROLLED, 0, join, "an old credential that still works", "TASK-6")
    task.accept(new, join, "a new credential that does not work", "TASK-6")
    back = edited(rebind, serial=1, credential=task.credentials[0])
    task.accept(operator, back, "refusing a credential that is no longer in use", "TASK-6")
    task.accept(operator, rebind, "applying an old Rebind again", "TX-5")
    task.accept(0, join, "slots kept by credential, not by index", "TX-5")
    handover = edited(rebind, serial=2, party=operator)
    task.accept(operator, handover, "refusing to rebind the operator", "TASK-6")
    refuse(Code.NOT_ENROLLED, operator, handover, "the slot before the sender")
    task.accept(operator, task.creation(), "judging a Create by today's roster", "TX-2", "TX-5")
    return _finish(task, "mistakes in changing a party's credential")


def _joining(profile: Profile) -> Case:
    task = started(f"{profile}/joining", profile, max_participants=3)
    refuse, join, member = task.refuse, task.honest(1)[0], task.honest(4)[0]
    refuse(Code.WRONG_ROLE, 4, join, "a member joining as a client")
    refuse(Code.WRONG_ROLE, 1, member, "a client joining as a member")
    refuse(Code.WRONG_ROUND, 1, edited(join, round=2, attempt=2), "the attempt before the round")
    refuse(Code.WRONG_ATTEMPT, 3, edited(join, attempt=2), "the sender before the attempt")
    decline = Outgoing(Decline(**task.party(3).address))
    refuse(Code.WRONG_ATTEMPT, 3, edited(decline, attempt=2), "the phase before the attempt")
    refuse(Code.WRONG_PHASE, 3, decline, "the sender before the phase")
    refuse(Code.NOT_EXPECTED, 3, edited(join, key=bytes(32)), "a client that was not invited")
    refuse(Code.BAD_KEY, 4, edited(member, key=words([1] + [0] * 7)), "a key of small order")

    def row(*entries: tuple[int, int]) -> Outgoing:
        return edited(join, willingness=tuple(Preference(client=j, level=w) for j, w in entries))

    refuse(Code.BAD_KEY, 1, edited(row((1, 1)), key=b"\xff" * 32), "the row before the key")
    refuse(Code.BAD_WILLINGNESS, 1, row((1, 0)), "an entry for oneself")
    refuse(Code.BAD_WILLINGNESS, 1, row((0, 3)), "a level above 2")
    refuse(Code.BAD_WILLINGNESS, 1, row((2, 1), (0, 1)), "a row out of order")
    refuse(Code.BAD_WILLINGNESS, 1, row((0, 1), (0, 2)), "two entries for one client")
    refuse(Code.BAD_WILLINGNESS, 1, row((4, 1)), "an entry for a member")
    task.accept(1, row((0, 0), (3, 2)), "refusing a zero, or a client who was not invited")
    task.accept(1, row((0, 0), (3, 2)), "refusing a repeat", "TX-5", "TX-7")
    refuse(Code.CONFLICT, 1, join, "a second message replacing the first")
    refuse(Code.CONFLICT, 1, row((1, 1)), "the contents before the slot")
    task.accept(task.config.coordinator, Close(**task.position))
    refuse(Code.WRONG_PHASE, 3, decline, "the close before the phase")
    refuse(Code.PHASE_CLOSED, 3, join, "a message after the close, or the sender first")
    task.accept(1, row((0, 0), (3, 2)), "refusing a repeat that comes late", "TX-5")
    task.accept(0, Advance(**task.position))
    refuse(Code.WRONG_ATTEMPT, 0, join, "a message of the attempt before")
    task.accept(1, task.honest(1)[0], "slots that ignore the attempt", "TX-5")
    return _finish(task, "mistakes in checking who may join, and how")


def _closing(profile: Profile) -> Case:
    task = started(f"{profile}/closing", profile, 2)
    refuse, coordinator = task.refuse, task.config.coordinator
    close, advance = Outgoing(Close(**task.position)), Outgoing(Advance(**task.position))
    refuse(Code.WRONG_ROUND, coordinator, edited(close, round=2), "closing a round not opened")
    refuse(Code.WRONG_STEP, coordinator, edited(advance, step=1), "the phase before the step")
    refuse(Code.PHASE_OPEN, coordinator, advance, "advancing without a close")
    refuse(Code.PHASE_OPEN, 0, Sum(**task.position, index=9), "summing without a close")
    for index in task.round.expected[:-1]:
        task.speak(index)
    refuse(Code.STILL_WAITING, 0, close, "a client shutting the others out")
    refuse(Code.STILL_WAITING, task.config.operator, close, "the operator closing early")
    task.speak(4)
    refuse(Code.NOT_ENROLLED, task.stranger, close, "a stranger moving the round on")
    task.accept(0, close, "only the coordinator closing a full phase", "ROUND-2", "TX-7")
    task.accept(coordinator, close, "a slot for each sender of a Close", "TX-5")
    refuse(Code.WRONG_PHASE, 0, Sum(**task.position, index=9), "summing outside RELEASE")
    task.accept(3, advance, "only the coordinator advancing", "ROUND-1")
    task.accept(1, advance, "one Advance moving two steps", "TX-5")
    task.accept(coordinator, close, "a late Close closing the next phase", "TX-5")
    old = Sum(task=task.id, round=1, step=0, index=0)
    refuse(Code.WRONG_STEP, 0, old, "refusing only the steps that are still to come")
    return _finish(task, "mistakes in closing a phase")


def _dealing(profile: Profile) -> Case:
    task = started(f"{profile}/dealing", profile, 3, committee_size=4)
    task.turn({2: silent, 4: silent})
    deal = task.honest(0)[0]
    task.refuse(Code.NOT_EXPECTED, 2, deal, "a deal from a client that did not join")
    for field in ("commitments", "to_partners", "to_members"):
        items = getattr(deal.message, field)
        changes = {"too few": items[1:], "too many": (*items, items[0])}
        if field != "commitments":
            changes["a wrong length in"] = (*items[:-1], items[-1] + b"\0")
        for mistake, changed in changes.items():
            task.refuse(Code.BAD_SHAPE, 0, edited(deal, **{field: changed}), f"{mistake} {field}")
    task.accept(0, deal, "expecting envelopes for members that did not join")
    return _finish(task, "mistakes in checking a deal's shape")


def _uploading(profile: Profile) -> Case:
    settings = {"chunk_size": 2, "reputation_interval": 1, "validation_size": 10}
    task = started(f"{profile}/uploading", profile, 2, **settings)
    task.until(Phase.UPLOAD)
    refuse, (first, last, upload) = task.refuse, task.honest(0)
    refuse(Code.BAD_CHUNK, 0, edited(last, index=2, round=5), "a chunk past the last")
    refuse(Code.BAD_PAYLOAD, 0, first.message, "a chunk without its elements")
    refuse(Code.BAD_PAYLOAD, 0, with_payload(last, first.payload), "a full-length last chunk")
    refuse(Code.BAD_PAYLOAD, 0, with_payload(first, last.payload), "a short chunk")
    outside = words([0, MODULUS])
    refuse(Code.BAD_PAYLOAD, 0, Outgoing(first.message, outside), "not checking the digest first")
    refuse(Code.NOT_IN_FIELD, 0, with_payload(first, outside), "an element equal to q")
    task.accept(0, last, "demanding chunks in order", "TX-4")
    refuse(Code.BAD_PAYLOAD, 0, last.message, "the slot before the payload")
    refuse(Code.CONFLICT, 0, with_payload(last, words([1])), "a second upload under one mask")
    refuse(Code.INCOMPLETE, 0, edited(upload, correct=11), "a vector with a chunk missing")
    task.accept(0, first)
    manifest = dict(upload.message)["manifest"]
    refuse(Code.BAD_SHAPE, 0, edited(upload, manifest=manifest[:1]), "a short manifest")
    refuse(Code.BAD_SHAPE, 0, edited(upload, manifest=manifest * 2), "a long manifest")
    refuse(Code.INCOMPLETE, 0, edited(upload, manifest=manifest[::-1]), "chunks in any order")
    refuse(Code.INCOMPLETE, 1, upload, "a manifest of another client's chunks")
    refuse(Code.BAD_COUNT, 0, edited(upload, correct=11), "a count above the validation size")
    task.accept(0, edited(upload, correct=10), "refusing a perfect count", "SUBMIT-5")
    refuse(Code.CONFLICT, 0, Decline(**task.party(0).address), "a Decline after an Upload")
    *chunks, upload = task.honest(1)
    for chunk in chunks:
        task.accept(1, chunk)
    refuse(Code.STILL_WAITING, 0, Close(**task.position), "counting chunks as an upload")
    task.accept(1, upload)
    task.move_on()
    if profile is Profile.SUMMED:
        opened = Open(**task.party(0).address, to_members=())
        refuse(Code.WRONG_PHASE, 0, opened, "a mask opened in this profile")
    return _finish(task, "mistakes in checking a vector")


def _recovering() -> Case:
    settings = {"reputation_interval": 2, "validation_size": 10}
    task = started("paper/recovering", Profile.PAPER, 3, **settings)
    task.until(Phase.UPLOAD)
    chunk, upload = task.honest(0)
    task.accept(0, chunk)
    task.refuse(Code.BAD_COUNT, 0, edited(upload, correct=1), "a count in an unscored round")
    task.accept(0, upload)
    task.turn()
    for sender in (0, 3):
        message = task.honest(sender)[0]
        *others, last = dict(message.message)["to_members"]
        short, cut = tuple(others), (*others, last[:-36])
        task.refuse(Code.BAD_SHAPE, sender, edited(message, to_members=short), "too few")
        task.refuse(Code.BAD_SHAPE, sender, edited(message, to_members=cut), "a short envelope")
        task.accept(sender, message, "expecting another number or size of envelopes")
        task.move_on()
    return _finish(task, "mistakes in checking Open and Recover")


def _releasing(profile: Profile) -> Case:
    task = started(f"{profile}/releasing", profile, 3, chunk_size=2, committee_size=4)
    refuse, coordinator = task.refuse, task.config.coordinator
    task.turn({2: silent})
    task.until(Phase.VERIFY)
    verdict = task.honest(6)[0]
    for named, catches in [((2,), "a client outside U"), ((1, 0), "any order"), ((0, 0), "twice")]:
        refuse(Code.BAD_VERDICT, 6, edited(verdict, named=named), f"a verdict that names {catches}")
    task.accept(6, edited(verdict, named=(0,)))
    task.turn()
    task.note("one member's word blocking a release, or blaming a client")
    first, _, release = task.honest(3)
    refuse(Code.NOT_EXPECTED, 6, first, "a release from a member that named a client")
    refuse(Code.INCOMPLETE, 3, release, "a release without its chunks")
    task.speak(3)
    task.speak(4)
    refuse(Code.CONFLICT, 3, with_payload(first, words([1, 2])), "a second release")
    refuse(Code.NO_QUORUM, coordinator, Close(**task.position), "giving up on RELEASE")
    refuse(Code.NO_QUORUM, 0, Close(**task.position), "the sender before the quorum")
    task.speak(5)
    close, sum_first, sum_last, advance = task.closing()
    task.accept(0, close)
    refuse(Code.BAD_CHUNK, 0, Sum(**task.position, index=2), "summing past the last chunk")
    task.accept(0, sum_last, "demanding sums in order", "ROUND-8", "MASK-2")
    task.accept(1, sum_last, "summing a chunk twice", "TX-5")
    refuse(Code.INCOMPLETE, 0, advance, "finishing with a chunk not summed")
    task.accept(0, sum_first)
    task.accept(0, advance)
    abandon = Abandon(task=task.id, round=1)
    refuse(Code.WRONG_PHASE, task.config.operator, abandon, "abandoning a finished round")
    refuse(Code.WRONG_PHASE, coordinator, Close(**task.position), "a step after the last")
    return _finish(task, "mistakes in checking verdicts and releases")

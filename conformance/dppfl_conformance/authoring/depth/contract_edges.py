"""The primitives' edges through the contract, which may have code of its own for each."""

from collections.abc import Iterator

from dppfl_conformance.authoring import grouping, hashing, wire
from dppfl_conformance.authoring.common import ALONE, finish, hollow, small_config
from dppfl_conformance.authoring.depth import wire_form
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.hollow_task import HollowTask
from dppfl_conformance.playing.script import Script
from dppfl_conformance.playing.tampering import edited, shifts, together, unfinished, with_payload
from dppfl_conformance.samples import Dice, words
from dppfl_spec import MODULUS, Abandon, Code, Create, Phase, Profile, Resume, Status
from dppfl_spec import operations as ops
from dppfl_spec.constants import LARGEST_SUM, MAX_ALPHA
from dppfl_spec.constants import REPUTATION_ONE as ONE
from dppfl_spec.operations.lines import load

_LONGEST_BORROWED = 2**17


def cases() -> Iterator[Case]:
    for profile in Profile:
        for script in (_groupings, _scores, _keys, _parsing, _range, _findings):
            yield script(profile)


def _task_on(
    script: Script, name: str, profile: Profile, clients: int, **settings: object
) -> HollowTask:
    config = small_config(f"{profile}/{name}", profile, clients, **ALONE, **settings)
    if not script.steps:
        script.watched = config.task_id
    return HollowTask(config, script)


def _groupings(profile: Profile) -> Case:
    """Each vector of `group` as a task. A scored round first brings its clients into rank.

    Counts one apart out of 2³² − 1 give reputations that are equal as float32s.
    """
    script = Script(b"")
    for edge in grouping.cases():
        given = load(ops.GroupInput, edge.input)
        if edge.error or len(given.clients) > 13:
            continue
        known = sorted({other for c in given.clients for other in (c.id, *c.willingness)})
        index = {client: 3 + 2 * position for position, client in enumerate(known)}
        settings = {
            "pair_threshold": given.pair_threshold,
            "triple_threshold": given.triple_threshold,
        }
        scoring = {"reputation_interval": 1, "validation_size": 2**32 - 1, "parameters": 1}
        task = _task_on(script, edge.name, profile, max(index.values()) + 2, **settings, **scoring)
        levels = sorted({client.reputation for client in given.clients})
        for client in given.clients:
            task.correct[index[client.id]] = 2**31 + 10 * levels.index(client.reputation)
        invited = sorted(index[client.id] for client in given.clients)
        task.start(invited)
        task.until(Phase.DONE)
        for client in given.clients:
            task.willingness[index[client.id]] = {
                index[j]: w for j, w in client.willingness.items()
            }
        task.start(invited)
        task.turn()
        task.note(edge.catches, *edge.rules)
        groups = load(ops.GroupOutput, edge.output).groups
        assert task.round.groups == tuple(tuple(index[n] for n in group) for group in groups)
    catches = "grouping in another way than the operation `group` does"
    return script.case(f"{profile}/fusion/groupings", profile, catches, "ROUND-3")


def _scores(profile: Profile) -> Case:
    script, most = Script(b""), 2**32 - 1
    for alpha, size, counts in [
        (MAX_ALPHA, most, [most, most - 1, 0, 2**31, most]),
        (20 * ONE + 1, 2**24 + 1, [2**24 + 1, 2**24, 5, 2**23, 2**24 - 1]),
        (50 * ONE, 7, [0, 7, 3, 1, 2]),
        (ONE - 1, 1, [0, 1]),
        (0, 9, [1, 9, 4]),
        (3 * ONE, 65_537, [0, 0, 0]),
    ]:
        scoring = {"reputation_alpha": alpha, "reputation_interval": 1, "validation_size": size}
        task = _task_on(script, f"scores {alpha}", profile, len(counts), **scoring)
        for _ in range(2):
            task.correct = dict(enumerate(counts := counts[::-1]))
            task.start()
            task.until(Phase.UPLOAD)
            if size < most:
                task.speak(0, unfinished)
                for count in (size + 1, 2**31 + 1, 2**32 - 1):
                    upload = edited(task.honest(0)[-1], correct=count)
                    task.refuse(Code.BAD_COUNT, 0, upload, "a count that is signed or narrow")
            task.until(Phase.DONE)
            task.note("floats, or integers that are too narrow", "REP-1", "REP-2", "REP-3")
    catches = "scoring in another way than the operation `reputation` does"
    return script.case(f"{profile}/fusion/scores", profile, catches, "REP-3")


def _keys(profile: Profile) -> Case:
    edges = [edge for edge in hashing.public_keys() if edge.op == "check_key"]
    task = hollow("fusion/keys", profile, 3, committee_size=3)
    task.start()
    senders = iter([(0, 3), (1, 4), (2, 5)])
    for edge in sorted(edges, key=lambda edge: edge.output == {"usable": True}):
        for sender in next(senders) if edge.output == {"usable": True} else (0, 3):
            task.send(sender, edited(task.honest(sender)[0], key=load(ops.Key, edge.input).key))
            task.note(edge.catches, "ENVELOPE-4", "SUBMIT-2")
    task.move_on()
    return finish(task, "SUBMIT-2", "checking a key in another way than `check_key` does")


def _parsing(profile: Profile) -> Case:
    """With an empty roster, a configuration that is valid gives BAD_ROSTER and leaves no task."""
    task = hollow("fusion/parsing", profile, 2, **ALONE)
    task.script.read_every = 99
    for edge in (*wire.cases(), *wire_form.cases()):
        if edge.op not in ("parse", "config"):
            continue
        data = load(ops.Serialized, edge.input).data
        if edge.op == "config":
            data = bytes([1, Create.KIND]) + data + words([0])
        if len(data) < _LONGEST_BORROWED and _profile_in(data) in (None, profile):
            task.send(task.config.operator, data)
            task.note(edge.catches, *edge.rules, "TX-1")
    return finish(task, "TX-1", "parsing in another way than `parse` and `config` do")


def _profile_in(data: bytes) -> Profile | None:
    """An adapter with one profile is never shown the other."""
    position = 7 + int.from_bytes(data[2:6], "little")
    if data[1:2] == bytes([Create.KIND]) and data[position : position + 1] in (b"\0", b"\1"):
        return list(Profile)[data[position]]
    return None


def _range(profile: Profile) -> Case:
    """Sums at the ends of the range and of the field, at each kind of place in a long chunk."""
    bound = LARGEST_SUM // 3
    settings = {"bound": bound, "parameters": 131, "chunk_size": 67, "max_failed_rounds": 99}
    task = hollow("fusion/range", profile, 3, **settings, **ALONE)
    task.script.read_every, operator, dice = 5, task.config.operator, Dice("range")
    task.uploads = {0: [MODULUS - 1, 0, 1], 1: [1, 0, MODULUS - 1], 2: [0, MODULUS - 1]}
    for clients, position, value in [
        *[(3, 5, LARGEST_SUM), (3, 5, -LARGEST_SUM), (2, 66, 2 * bound), (2, 130, -2 * bound)],
        *[(2, 0, 2 * bound + 1), (2, 37, -2 * bound - 1), (2, 66, 2 * bound + 1)],
        *[(2, 130, -2 * bound - 1), (2, 99, LARGEST_SUM)],
    ]:
        task.sums = [value if n == position else dice.pick([0, 0, 1, -1]) for n in range(131)]
        task.start(range(clients))
        task.until(Phase.UPLOAD)
        chunk = task.honest(0)[position // 67]
        start = 4 * (position % 67)
        outside = chunk.payload[:start] + words([MODULUS]) + chunk.payload[start + 4 :]
        task.refuse(Code.NOT_IN_FIELD, 0, with_payload(chunk, outside), "a check that skips a lane")
        task.until(Phase.DONE)
        task.script.read()
        if task.state.task.status is not Status.READY:
            task.accept(operator, Resume(task=task.id, round=task.round.number))
    return finish(task, "ROUND-8 ENCODE-5 MASK-2", "summing in another way than `aggregate` does")


def _findings(profile: Profile) -> Case:
    """A chunk that is out of range, beside liars in the same chunk or in another."""
    scoring = {"reputation_interval": 1, "validation_size": 9}
    task = hollow("fusion/findings", profile, 2, committee_size=5, chunk_size=1, **scoring)
    task.script.read_every, operator = 4, task.config.operator
    task.sums = [0, 2 * task.config.bound + 1, 0]
    for lies in [
        {3: shifts(chunk=1)},
        {6: shifts(chunk=2)},
        {2: shifts(1, 2), 3: shifts(2, 2), 4: shifts(7, 2)},
        {2: shifts(1, 0), 3: shifts(1, 1), 4: shifts(1, 2)},
        {2: together(shifts(1, 0), shifts(1, 1), shifts(1, 2))},
    ]:
        task.start()
        task.until(Phase.RELEASE)
        task.turn(lies)
        task.script.read()
        number = task.round.number
        is_open = task.round.phase is Phase.RELEASE
        task.accept(operator, (Abandon if is_open else Resume)(task=task.id, round=number))
    return finish(task, "ROUND-9 ROUND-8", "deciding by the first finding that is not sound")

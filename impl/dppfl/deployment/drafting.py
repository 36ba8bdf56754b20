"""A first task file, with comments, for its operator to read and change."""

import json
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dppfl.deployment import taskfile
from dppfl.deployment.enrolment import Enrolment, is_printable
from dppfl.errors import InputError
from dppfl.learning.tables.schema import Schema
from dppfl.runs.settings import LossName
from dppfl_spec import Config, Role

_USUAL_THRESHOLD = 3
_USUAL_INCLUDED = 3
_USUAL_COUNTS = {Role.CLIENT: 3, Role.MEMBER: 4, Role.COORDINATOR: 1, Role.OPERATOR: 1}

_TEXT = """\
# A dppfl task. Every party gets this same file. docs/deployment.md lists every key.
version = {version}
# Give each run a new name.
name = {name}
# Parties stop after this round.
rounds = {rounds}
# "embedded" on one machine, the URL of a service, or "fabric".
ledger = {ledger}
# For https: the certificate of a private authority, beside this file.
{ledger_ca}
# Seconds to wait for the slowest client to train, and then for each later phase.
join_timeout = 600
phase_timeout = 120

# Clients hold the data. A client's weight, such as its number of examples, is public.
clients = [
{clients}
]
# Members remove the masks from the sum, and need no data.
# Any {quorum} of these {committee} finish a round, so the task can spare {spare}.
members = [
{members}
]
# The coordinator opens rounds and keeps time.
coordinator = {coordinator}
# The operator creates the task and can replace any party's key, so everyone must trust it.
operator = {operator}

[protocol]
# In "summed" no member sees a mask. In "paper" each member sees them all.
profile = {profile}
# The fewest clients in a sum. Take two more than the number who might pool what they know.
min_included = {min_included}
# This many members together could recover a mask.
threshold = {threshold}

{model}"""

_TRAINING = """\
# `dppfl task model` draws the initial weights, and prints the table to append to this file.
[training]
# "mlp", "cnn", "module:function" or "file.py:function".
model = {model}
input_shape = {input_shape}
classes = {classes}
"""

_TABLE = """\
# `dppfl task model` draws the initial weights, and prints the table to append to this file.
[training]
# "mlp", "module:function" or "file.py:function".
model = {model}
loss = {loss}

# The columns that each site's CSV file must have. Add any class or category that is lacking.
[table]
{keys}
"""

_APP = """\
# `dppfl task model` asks the app for its initial state, and prints the table to append here.
[training]
{key} = {name}
"""

_EVALUATION = """
# Sites score the model on their held-out data after so many rounds, and only totals appear.
[evaluation]
every = {every}
"""

_NO_TRAINING = """\
# For `dppfl client`, fill in this table, and append what `dppfl task model` prints.
# [training]
# model = "mlp"
# input_shape = [1, 8, 8]
# classes = 10

# For your own loop, fill in this one instead. The digest is any 32 bytes that name the model.
# [initial_model]
# parameters = 1000
# digest = "64 hexadecimal digits"
"""


@dataclass(frozen=True)
class Wishes:
    name: str
    rounds: int
    ledger: str
    ledger_ca: str | None
    profile: str
    threshold: int | None
    enrolments: Sequence[Enrolment]
    clients: int | None
    members: int | None
    model: str | None
    input_shape: Sequence[int]
    classes: int | None
    app: str | None = None
    flower: str | None = None
    evaluate_every: int = 0
    loss: LossName = "cross-entropy"
    table: Schema | None = None


@dataclass(frozen=True)
class Draft:
    text: str
    config: Config
    """With a stand-in for the model."""
    folders: list[str]
    """Of the parties that did not enrol, whose credentials the file expects to find there."""


def draft_task(wishes: Wishes, path: Path) -> Draft:
    """Raises `InputError` unless the file would be read without an error."""
    tables, folders = _roster(wishes)
    chosen = range(_USUAL_THRESHOLD, 1, -1) if wishes.threshold is None else [wishes.threshold]
    committee = len(tables[Role.MEMBER])
    for threshold in chosen:
        if threshold >= committee and wishes.threshold is None:
            continue
        config = _checked(_text(wishes, tables, threshold, quorum=0), path)
        if config.quorum < committee or wishes.threshold is not None:
            return Draft(_text(wishes, tables, threshold, config.quorum), config, folders)
    raise InputError(
        f"a committee of {committee} cannot both spare a member and keep the masks from each "
        "one alone: take more members, or choose for yourself with --threshold"
    )


def _roster(wishes: Wishes) -> tuple[dict[Role, list[str]], list[str]]:
    """Each role's parties as inline tables, and the folders of those still to enrol."""
    tables: dict[Role, list[str]] = {role: [] for role in Role}
    holders: dict[bytes, str] = {}
    # A line that was pasted twice is one party.
    for party in dict.fromkeys(wishes.enrolments):
        if party.credential in holders:
            first = holders[party.credential]
            raise InputError(f"{first} and {party.name} have the same key, and each needs its own")
        holders[party.credential] = party.name
        weight = "" if party.weight is None else f", weight = {party.weight}"
        credential = _toml(party.credential.hex())
        tables[party.role].append(
            f"{{ name = {_toml(party.name)}{weight}, credential = {credential} }}"
        )
    asked, folders = {Role.CLIENT: wishes.clients, Role.MEMBER: wishes.members}, []
    for role, enrolled in tables.items():
        count = asked.get(role, 1) or len(enrolled) or _USUAL_COUNTS[role]
        if len(enrolled) > count:
            raise InputError(
                f"{len(enrolled)} parties enrolled as {role}, but there are to be {count}"
            )
        if role is Role.CLIENT and count < 2:
            raise InputError("a task needs at least two clients: enrol more, or give --clients")
        for number in range(len(enrolled) + 1, count + 1):
            folders.append(name := f"{role}-{number}" if role in asked else str(role))
            enrolled.append(f'{{ name = "{name}", credential_file = "{name}/credential.txt" }}')
    return tables, folders


def _text(wishes: Wishes, tables: dict[Role, list[str]], threshold: int, quorum: int) -> str:
    clients, members = tables[Role.CLIENT], tables[Role.MEMBER]
    model, ca = _NO_TRAINING, wishes.ledger_ca
    if wishes.table is not None:
        model = _TABLE.format(
            model=_toml(wishes.model or "mlp"), loss=_toml(wishes.loss), keys=_keys_of(wishes.table)
        )
    elif wishes.model is not None:
        shape = list(wishes.input_shape)
        model = _TRAINING.format(
            model=_toml(wishes.model), input_shape=shape, classes=wishes.classes
        )
        model += f"loss = {_toml(wishes.loss)}\n" * (wishes.loss != "cross-entropy")
    elif name := wishes.app or wishes.flower:
        model = _APP.format(key="app" if wishes.app else "flower", name=_toml(name))
    if wishes.evaluate_every:
        model += _EVALUATION.format(every=wishes.evaluate_every)
    return _TEXT.format(
        version=taskfile.VERSION,
        name=_toml(wishes.name),
        rounds=wishes.rounds,
        ledger=_toml(wishes.ledger),
        ledger_ca=f"ledger_ca = {_toml(ca)}" if ca else '# ledger_ca = "cert.pem"',
        clients="\n".join(f"    {table}," for table in clients),
        members="\n".join(f"    {table}," for table in members),
        quorum=quorum,
        committee=len(members),
        spare=len(members) - quorum or "none",
        coordinator=tables[Role.COORDINATOR][0],
        operator=tables[Role.OPERATOR][0],
        profile=_toml(wishes.profile),
        min_included=min(len(clients), _USUAL_INCLUDED),
        threshold=threshold,
        model=model,
    )


def _keys_of(schema: Schema) -> str:
    def row(labels: Sequence[str]) -> str:
        return f"[{', '.join(map(_toml, labels))}]"

    lines = [f"target = {_toml(schema.target)}"]
    lines += [f"classes = {row(schema.classes)}"] if schema.classes else []
    lines += ["numeric = [", *(f"    {_toml(name)}," for name in schema.numeric), "]"]
    lines += [f"categorical.{_toml(name)} = {row(c)}" for name, c in schema.categorical.items()]
    return "\n".join(lines)


def _toml(text: str) -> str:
    """JSON's string is TOML's too, once what cannot be printed is ruled out."""
    if not is_printable(text):
        raise InputError(f"{text!r} holds a character that cannot be printed")
    return json.dumps(text, ensure_ascii=False)


def _checked(text: str, path: Path) -> Config:
    table = tomllib.loads(text) | {"initial_model": {"parameters": 1, "digest": bytes(32).hex()}}
    return taskfile.config_of(taskfile.task_of(table, path), path)

"""Every small edit of a run folder, found by reading its files. So a new field is among them.

Each generator makes one edit in place, yields the file and the part that it changed, and then
goes on to the next. Whoever draws from it puts the file back in between.
"""

import json
import re
import sqlite3
from contextlib import closing
from copy import deepcopy

import numpy as np
import safetensors.numpy

WHOLE = "all of it"
# For a field with few values, another of them: a wrong word would only be a parsing error.
SYNONYMS = {
    "paper": "summed",
    "momentum": "adamw",
    "constant": "linear",
    "secure": "plain",
    "summed": "paper",
    "sgd": "momentum",
    "linear": "constant",
    "embedded": "fabric",
    "auto": "cpu",
    "cpu": "cuda",
    "APPLIED": "FAILED",
    "FAILED": "APPLIED",
    "NO_JOIN": "NOT_FINITE",
    "NO_OPEN": "NO_UPLOAD",
    "JOIN": "RELEASE",
    "RELEASE": "JOIN",
}


def others(value):
    """Plausible values that differ from this one."""
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1]
    if isinstance(value, float):
        return [value / 2 or 0.5]
    if isinstance(value, str):
        return [SYNONYMS.get(value) or value[:-1] + "01"[value.endswith("0")]]
    if isinstance(value, bytes):
        return [value[:-1] + bytes([value[-1] ^ 1]), value + b"\0"]
    return [2, 0.25]


def edits(value, name=""):
    """Copies of a JSON value with one leaf changed, or one item removed or added."""
    if isinstance(value, dict):
        for key in value:
            inner = f"{name}.{key}".lstrip(".")
            yield from ((part, value | {key: new}) for part, new in edits(value[key], inner))
            yield inner, {k: v for k, v in value.items() if k != key}
        for key, new in (("0", 1), ("added", "weight")):
            if key not in value:
                yield f"{name}.{key}".lstrip("."), value | {key: new}
    elif isinstance(value, list):
        if value:
            yield from ((part, [new, *value[1:]]) for part, new in edits(value[0], name))
            yield name, value[:-1]
        yield name, [*value, deepcopy(value[-1]) if value else 0]
    else:
        yield from ((name, new) for new in others(value))


def of_json(path):
    for part, new in edits(json.loads(path.read_text())):
        path.write_text(json.dumps(new))
        yield path, part


def of_lines(path):
    lines = path.read_text().splitlines(keepends=True)
    for at, line in enumerate(lines):
        for part, new in edits(json.loads(line)):
            path.write_text("".join([*lines[:at], json.dumps(new) + "\n", *lines[at + 1 :]]))
            yield path, part
    wholesale = [lines[1:], lines + lines[-1:], ["\n", *lines]] + [lines[::-1]] * (len(lines) > 1)
    for part, new in [
        *(("the rounds after", each) for each in (*wholesale, lines[:-1])),
        ("its last line", [*lines, "{"]),
    ]:
        path.write_text("".join(new))
        yield path, part


def of_tensors(path):
    tensors = safetensors.numpy.load(path.read_bytes())
    changes = [("added", tensors | {"added": np.zeros(1)})]
    for name, array in tensors.items():
        changes.append((name, {k: v for k, v in tensors.items() if k != name}))
        changes.append((name, tensors | {name: array[None]}))
        if array.size:
            changed = array.copy()
            changed.flat[-1] += 1
            changes.append((name, tensors | {name: changed}))
    for name, new in changes:
        path.write_bytes(safetensors.numpy.save(new))
        yield path, name
    path.write_bytes(safetensors.numpy.save(tensors, {"author": "someone"}))
    yield path, "its metadata"


def statements(db):
    """With rows that stand for all: of keys that differ only in their numbers, the last."""
    yield "table added", "CREATE TABLE added (x)", ()
    yield "view added", "CREATE VIEW added AS SELECT 1", ()
    yield "trigger added", "CREATE TRIGGER added AFTER INSERT ON state BEGIN SELECT 1; END", ()
    for pragma in ("user_version = 0", "user_version = 99", "application_id = 1"):
        yield pragma, f"PRAGMA {pragma}", ()
    for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
        yield table, f"DROP TABLE {table}", ()
        yield f"column {table}.added", f"ALTER TABLE {table} ADD COLUMN added INT", ()
        columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
        rows = db.execute(f"SELECT rowid, * FROM {table} ORDER BY rowid").fetchall()
        kinds = {re.sub(r"(?<=/)[0-9a-f]+\b", "", str(row[1])): row for row in rows}
        if len(kinds) == len(rows):
            kinds = dict(enumerate(rows[:1] + rows[1:][-1:]))
        for rowid, *values in kinds.values():
            yield table, f"DELETE FROM {table} WHERE rowid = ?", (rowid,)
            first = 10**6 if isinstance(values[0], int) else values[0] * 2
            marks = ", ".join("?" * len(values))
            yield table, f"INSERT INTO {table} VALUES ({marks})", (first, *values[1:])
            for column, value in zip(columns, values, strict=True):
                for new in others(value):
                    update = f"UPDATE OR REPLACE {table} SET {column} = ? WHERE rowid = ?"
                    yield f"{table}.{column}", update, (new, rowid)


def of_ledger(path):
    with closing(sqlite3.connect(path)) as db:
        planned = list(statements(db))
    for part, statement, values in planned:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(statement, values)
        yield path, part


BY_SUFFIX = {".json": of_json, ".jsonl": of_lines, ".safetensors": of_tensors, ".sqlite": of_ledger}


def of_file(path):
    if path.suffix in BY_SUFFIX:
        yield from BY_SUFFIX[path.suffix](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    yield path, None
    path.unlink()
    yield path, None
    (added := path.with_name(f"{path.name}.added")).touch()
    yield added, WHOLE
    added.unlink()

"""For each parser: inputs to start from, and a function that raises only if the parser is wrong."""

import gzip
import json
import sqlite3
import struct
import tempfile
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

from dppfl.audit.embedded import audit_embedded
from dppfl.audit.fabric import open_audited
from dppfl.errors import DppflError, InputError
from dppfl.learning.data.idx import read_idx
from dppfl.ledgers.embedded.blocks import Block, block_digest
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl_conformance import vectors
from dppfl_spec import Config, Phase, Receipt, Refusal, Round, Tally, Task, parse, serialize
from dppfl_spec.operations import OPERATIONS, Adapter, offer_wire_form
from dppfl_spec.operations.lines import Hello, Response, load, read_line
from dppfl_spec.operations.service import answer
from tests.impl.simulated import KEYS, plan_for, simulate

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
SCRATCH = tempfile.TemporaryDirectory()
LONGEST_SEED = 4096


def scratch(name, content):
    path = Path(SCRATCH.name, name)
    path.write_bytes(content)
    return path


class Wire:
    def seeds(self):
        given = [bytes.fromhex(case.input["data"]) for case in vectors("parse")]
        return given + [value for _, value in rows("state")] + [body for _, body in rows("blocks")]

    def __call__(self, data):
        with suppress(Refusal):
            assert serialize(parse(data)) == data
        for kind in (Config, Task, Round, Tally, Receipt, Block):
            with suppress(Refusal):
                assert kind.from_bytes(data).to_bytes() == data


class Lines:
    """Both ends of the adapter protocol."""

    def __init__(self):
        self.adapter = Adapter("wire form")
        offer_wire_form(self.adapter)

    def seeds(self):
        for name in OPERATIONS:
            for case in vectors(name)[:4]:
                yield json.dumps({"id": 1, "op": name, "input": case.input}).encode()
                yield json.dumps({"id": 1, "op": name, "output": case.output}).encode()

    def __call__(self, data):
        response = answer(self.adapter, data)
        assert response.get("error") != "INTERNAL_ERROR", response
        json.dumps(response, allow_nan=False, ensure_ascii=False).encode()
        try:
            line = read_line(data)
        except ValueError:
            return
        parts = [(Response, line), (Hello, line.get("output"))]
        if isinstance(line.get("op"), str) and (operation := OPERATIONS.get(line["op"])):
            parts += [(operation.input, line.get("input")), (operation.output, line.get("output"))]
        for kind, value in parts:
            with suppress(ValueError, Refusal):
                load(kind, value)


class Idx:
    def seeds(self):
        images = b"\0\0\x08\x03" + struct.pack(">3I", 2, 3, 3) + bytes(range(18))
        labels = b"\0\0\x08\x01" + struct.pack(">I", 2) + b"\x07\x02"
        return [images, labels, gzip.compress(images, mtime=0), gzip.compress(labels, mtime=0)]

    def __call__(self, data):
        with suppress(InputError):
            assert data.endswith(read_idx(scratch("plain", data)).tobytes())
        with suppress(InputError):
            assert read_idx(scratch("packed.gz", data)).size


@cache
def sound_ledger():
    config = Config.create(
        clients=3, parameters=2, committee_size=2, threshold=1, reputation_interval=1,
        validation_size=10,
    )  # fmt: skip
    path = Path(SCRATCH.name, "sound.sqlite")
    with closing(EmbeddedLedger.open(path, KEYS, create=True)) as ledger:
        simulation = simulate(ledger, config)
        for number in (1, 2):
            plan = plan_for(config, number, leaves={1: Phase.OPEN})
            simulation.run_round(plan, secret=bytes(32))
        ledger.prune(config.task_id, keep_rounds=1)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = DELETE; PRAGMA page_size = 512; VACUUM")
    return path


@cache
def rows(table):
    column = {"state": "value", "blocks": "body"}[table]
    with closing(sqlite3.connect(sound_ledger())) as db:
        return db.execute(f"SELECT rowid, {column} FROM {table}").fetchall()


def patched(content, data):
    """`data` is a place in four bytes, then what to write there."""
    place = int.from_bytes(data[:4], "little") % len(content)
    return content[:place] + data[4:] + content[place + len(data[4:]) :]


class Ledger:
    """Random bytes stop at SQLite's header, so an input is an edit to a sound ledger.

    Its first byte chooses the file's bytes, a stored value, or a block, whose digest is mended.
    """

    def seeds(self):
        yield from (b"\0\0" + struct.pack("<I", place) + b"\1" for place in range(0, 30_000, 499))
        yield from (bytes([1, row]) + value for row, (_, value) in enumerate(rows("state")))
        yield from (bytes([2, row]) + body for row, (_, body) in enumerate(rows("blocks")))

    def __call__(self, data):
        kind, row = data[:2].ljust(2, b"\0")
        content = sound_ledger().read_bytes()
        path = scratch("ledger.sqlite", content if kind % 3 else patched(content, data[2:]))
        if kind % 3:
            self.replace_row(path, "state" if kind % 3 == 1 else "blocks", row, data[2:])
        with suppress(DppflError, InputError):
            audit_embedded(path)

    def replace_row(self, path, table, row, value):
        ids = [rowid for rowid, _ in rows(table)]
        change = "value = :value" if table == "state" else "body = :value, digest = :digest"
        values = {"value": value, "digest": block_digest(value), "id": ids[row % len(ids)]}
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            db.execute(f"UPDATE {table} SET {change} WHERE rowid = :id", values)


class Blocks:
    """An input is an edit to a sound file of Fabric's blocks."""

    def __init__(self):
        self.sound = (FIXTURES / "fabric-blocks" / "channel.blocks").read_bytes()

    def seeds(self):
        return [struct.pack("<I", place) + b"\1" for place in range(0, len(self.sound), 4999)]

    def __call__(self, data):
        path = scratch("channel.blocks", patched(self.sound, data))
        with suppress(DppflError, InputError), open_audited(path):
            pass


TARGETS = {"wire": Wire, "lines": Lines, "idx": Idx, "ledger": Ledger, "blocks": Blocks}


def seeds_of(target):
    return [seed for seed in target.seeds() if len(seed) <= LONGEST_SEED]

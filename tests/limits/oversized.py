"""Input past each stated limit, given to the real commands under a memory cap."""

import json
import struct
import subprocess
import sys
import time
import zipfile
from dataclasses import dataclass

from dppfl_spec import Config
from tests.launching import within_memory

MEMORY_CAP = 2 * 10**9
HUGE_FILE = 4 * 2**30
HELLO = b'{"id": 0, "op": "hello", "input": {"version": 1}}\n'


@dataclass(frozen=True)
class Oversized:
    command: list[str]
    refusal: str
    """A pattern for the answer, on either stream."""
    stdin: bytes = b""

    def run(self, folder):
        """What the command printed, and its seconds: for an adapter, those after `hello`."""
        started = time.perf_counter()
        with subprocess.Popen(
            within_memory(MEMORY_CAP, [sys.executable, "-m", *self.command]),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
        ) as process:
            if self.stdin:
                process.stdin.write(HELLO)
                process.stdin.flush()
                assert b"operations" in process.stdout.readline()
                started = time.perf_counter()
            answer, _ = process.communicate(self.stdin, timeout=300)
        return answer.decode(), time.perf_counter() - started


def write_files(folder):
    def sparse(name, start=b""):
        with (folder / name).open("wb") as file:
            file.write(start)
            file.truncate(HUGE_FILE)

    sparse("huge")
    sparse("huge.blocks", b"dppfl fabric blocks\n" + struct.pack("<2I", 1, 1) + b"c" + b"\xff" * 4)
    (folder / "deep.json").write_text("[" * 500_000)
    (folder / "deep.toml").write_text("a = " + "[" * 500_000)
    case = {"name": "x", "op": "parse", "rules": [], "catches": "", "error": "TOO_LARGE"}
    case["input"] = {"data": {"$runs": [["00", 2**40]]}}
    (folder / "runs.json").write_text(json.dumps({"format": 1, "protocol": 1, "cases": [case]}))
    (folder / "mnist").mkdir()
    for part in ("train", "t10k"):
        for kind in ("images-idx3", "labels-idx1"):
            header = b"\0\0\x08\x03" + struct.pack(">3I", 2**32 - 1, 28, 28)
            (folder / "mnist" / f"{part}-{kind}-ubyte").write_bytes(header)
    with zipfile.ZipFile(folder / "huge.npz", "w") as archive:
        for name in ("x.npy", "y.npy"):
            archive.writestr(name, b"")
            archive.getinfo(name).file_size = 2**40


def dppfl(words, refusal):
    return Oversized(["dppfl", *words.split()], refusal)


def suite(words, refusal):
    return Oversized(["dppfl_conformance", *words.split(), "--", "true"], refusal)


def line(content, refusal):
    return Oversized(["dppfl", "adapter"], refusal, content + b"\n")


def request(op, refusal, **input):
    return line(json.dumps({"id": 1, "op": op, "input": input}).encode(), refusal)


def million_clients():
    config = Config.create(clients=3, parameters=1)
    return config.model_copy(update={"weights": (1,) * 10**6}).to_bytes().hex()


INPUTS = {
    "clients": dppfl("train --clients 1000000000", "clients is .* to 20000"),
    "committee": dppfl("train --committee-size 1000000", "committee_size is .* to 16"),
    "parameters": dppfl("bench --params 2000000000", "param.* 1073741824"),
    "message": request("parse", "TOO_LARGE", data="01" * (4 * 2**20 + 1)),
    "list in a message": request("parse", "MALFORMED", data="0110" + "00" * 40 + "ff" * 2**21),
    "clients in a message": request("config", "BAD_CONFIG", data=million_clients()),
    "vector": request("expand", "length", key="00" * 32, length=2**32 - 1),
    "line": line(b"1" * 2**26, "longer than 16 MiB"),
    "nesting of a line": line(b'{"a":' * 10**6, "BAD_REQUEST"),
    "IDX file": dppfl("train --dataset mnist --data-dir mnist", "declares .* values"),
    ".npz file": dppfl("train --dataset huge.npz", "more than 16 GiB"),
    "willingness file": dppfl("train --willingness huge", "larger than"),
    "nesting of willingness": dppfl("train --willingness deep.json", "nested too deeply"),
    "task file": dppfl("task inspect huge", "larger than"),
    "nesting of a task": dppfl("task inspect deep.toml", "not TOML|nested"),
    "Fabric block": dppfl("audit huge.blocks", "more than 100 MiB"),
    "known failures": suite("run --known-failures huge", "larger than"),
    "saved case": suite("replay huge", "larger than"),
    "runs in a saved case": suite("replay runs.json", "longer than 16 MiB"),
}

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from dppfl_conformance import AdapterProcess, Breakdown, Verdict, check, run, vectors
from tests.conformance.commands import SUITE, toy
from tests.launching import interruptible

CASE = vectors("decode")[0]


def wait_until(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def all_have_ended(ids):
    """A zombie has ended: in a container, nobody may be there to collect it."""
    for process in ids.read_text().split():
        with suppress(ProcessLookupError, FileNotFoundError):
            os.kill(int(process), 0)
            if sys.platform != "linux" or ") Z " not in Path(f"/proc/{process}/stat").read_text():
                return False
    return True


@pytest.mark.parametrize(
    ("manner", "verdict"),
    [
        ("exits", "exited with status 3"),
        ("is-killed", "killed by signal 9"),
        ("closes", "closed its standard output"),
        ("floods", "over 16 MiB with no line end"),
        ("floods-with-lines", "not a response"),
        ("logs", "it printed 'debug: decoding', not a response"),
        ("prints-bytes", "not a response"),
        ("marks", "byte-order mark"),
        ("nests", "not a response"),
        ("loses-count", "with another id"),
        ("says-both", "either output or error"),
    ],
)
def test_a_breakdown_gets_a_verdict_with_standard_error_and_leaves_no_process(
    manner, verdict, tmp_path
):
    with AdapterProcess(toy(manner, tmp_path / "ids")) as adapter:
        failure = check(adapter, CASE)
        wait_until(lambda: all_have_ended(tmp_path / "ids"))
    assert failure.breakdown
    assert verdict in failure.actual
    assert len(failure.actual) < 1000
    assert "last words" in failure.stderr


def test_a_hang_is_ended_after_the_timeout(tmp_path):
    with AdapterProcess(toy("hangs", tmp_path / "ids")) as adapter:
        adapter.hello()
        adapter._timeout = 0.5  # Only now, since a slow machine may take longer to start it.
        assert "no answer within 0.5 s: does it" in check(adapter, CASE).actual
        wait_until(lambda: all_have_ended(tmp_path / "ids"))


def test_an_adapter_that_never_reads_cannot_block_a_long_request():
    script = """read line; echo '{"id": 1, "output": {"operations": ["parse"]}}'; sleep 3600"""
    with AdapterProcess(["sh", "-c", script]) as adapter:
        adapter.hello()
        adapter._timeout = 0.5
        with pytest.raises(Breakdown, match="no answer"):
            adapter.call("parse", {"data": "00" * 2**21})


def test_an_adapter_that_outlives_its_input_is_ended(tmp_path):
    with AdapterProcess(toy("lingers", tmp_path / "ids")) as adapter:
        assert check(adapter, CASE) is None
    wait_until(lambda: all_have_ended(tmp_path / "ids"))


def test_much_standard_error_and_crlf_are_no_fault():
    with AdapterProcess(toy("chatters")) as adapter:
        assert [check(adapter, CASE) for _ in range(3)] == [None] * 3


def test_an_adapter_is_started_afresh_and_given_up_after_three_breakdowns(tmp_path):
    with AdapterProcess(toy("exits", tmp_path / "ids")) as adapter:
        report = run(adapter)
    assert len(report.having(Verdict.FAILED)) == 3
    assert report.having(Verdict.NOT_RUN)
    assert len((tmp_path / "ids").read_text().splitlines()) == 3


@pytest.mark.parametrize(
    ("manner", "actual"),
    [("declines", "error INTERNAL_ERROR: no memory"), ("renames", 'no such key, but "value"')],
)
def test_an_answer_of_the_wrong_shape_is_named(manner, actual):
    with AdapterProcess(toy(manner)) as adapter:
        assert check(adapter, CASE).actual == actual


@pytest.mark.parametrize(
    ("command", "problem"),
    [
        (toy("offers-nothing"), "offers no operation"),
        (
            toy("misspells"),
            "no operation that this suite knows (did you mean 'decode'?)",
        ),
        (toy("misspells-a-key"), "operations: Field required"),
        (toy("no-profile"), "offers client, but no profile"),
        (toy("newer"), "speaks adapter version 2, not 1"),
        (["true"], "exited with status 0 without answering"),
        (["cat"], "either output or error"),
        ([sys.executable, "-S", "missing.py"], "can't open file"),
    ],
)
def test_an_adapter_with_no_proper_hello_does_not_pass(command, problem, suite):
    done = suite("run", "--", *command)
    assert done.status == 1
    assert problem in done.out


def test_a_hang_in_hello_is_a_problem_of_the_run(suite):
    done = suite("run", "--timeout", 0.2, "--json", "--", "sleep", 3600)
    assert done.status == 1
    assert (
        "0.2 s: if it is slow to start, raise --timeout"
        in json.loads(done.out)["problems"][0]["problem"]
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_takes_its_adapter_with_it(number, tmp_path):
    ids = tmp_path / "ids"
    with subprocess.Popen(
        interruptible([*SUITE, "run", "--timeout", "3600", "--", *toy("hangs", ids)]),
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        wait_until(lambda: ids.exists() and ids.read_text())
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    wait_until(lambda: all_have_ended(ids))

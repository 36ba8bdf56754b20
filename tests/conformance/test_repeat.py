import json
import shlex
from collections import Counter

import pytest

from dppfl_conformance import Budget, InputError, Settings, Verdict, run, vectors
from dppfl_reference.adapter import adapter
from tests.conformance.commands import toy

NAMES = [case.name for case in vectors("context")]


class Remembering:
    """Right, unless it has been asked the same `patience` times before."""

    def __init__(self, patience=99):
        self.patience, self.asked = patience, []

    def hello(self):
        return adapter.hello()

    def call(self, op, input):
        self.asked.append(json.dumps(input))
        tired = self.asked.count(self.asked[-1]) > self.patience
        return {"digest": "00" * 32} if tired else adapter.call(op, input)


def report_of(implementation, **options):
    return run(implementation, Settings(only=["context"], budget=Budget.VECTORS, **options))


def order_of(**options):
    implementation = Remembering()
    assert [result.name for result in report_of(implementation, **options).results] == NAMES
    return implementation.asked


def test_each_case_is_asked_so_often_in_an_order_that_the_seed_fixes():
    plain, repeated = order_of(), order_of(repeat=3)
    assert Counter(repeated) == Counter(plain * 3)
    passes = {tuple(repeated[n * len(plain) :][: len(plain)]) for n in range(3)}
    assert len(passes | {tuple(plain)}) == 4
    assert order_of(repeat=3) == repeated != order_of(repeat=3, seed=1)


def test_an_answer_that_depends_on_an_earlier_request_fails_and_says_when():
    assert report_of(Remembering(patience=2), repeat=2).passed
    failed = report_of(Remembering(patience=2), repeat=3).having(Verdict.FAILED)
    assert len(failed) == len(NAMES)
    assert "it was right until try 3" in failed[0].failure.catches


def test_no_repeats_at_all_is_refused():
    with pytest.raises(InputError, match="at least 1"):
        report_of(adapter, repeat=0)


def test_run_and_replay_both_take_the_option(suite):
    only = "--only", "decode/middle"
    assert suite("run", *only, "--", *toy("tires")).status == 0
    assert suite("run", *only, "--repeat", 2, "--", *toy("tires")).status == 1
    saved = "conformance-failures/decode.middle.json"
    assert suite("replay", saved, "--", *toy("tires")).status == 0
    assert suite("replay", saved, "--repeat", 2, "--", *toy("tires")).status == 1


def test_the_command_printed_for_a_failure_that_needs_other_requests_fails_alike(suite):
    options = "--only=decode", "--budget=vectors", "--repeat=2", "--seed=3"
    first = suite("run", *options, "--", *toy("tires")).out
    printed = first.partition("  replay ")[2].splitlines()[0]
    again = suite(*shlex.split(printed)[1:])
    assert (again.status, again.out) == (1, first)


def test_a_replay_keeps_the_timeout_and_lists_its_gaps_only_in_json(suite):
    done = suite("run", "--only=decode/middle", "--timeout=50", "--json", "--", *toy("wrong"))
    _, replay, *arguments = shlex.split(json.loads(done.out)["results"][0]["failure"]["replay"])
    assert "--timeout=50.0" in arguments
    again = suite(replay, *arguments)
    assert again.status == 1
    assert "not offered" not in again.out and "not covered" not in again.out
    assert json.loads(suite(replay, "--json", *arguments).out)["not_covered"]["rules"]

import json
from pathlib import Path

import pytest

from dppfl_conformance import check, vectors
from dppfl_conformance.cases import read_cases, to_text
from dppfl_conformance.replaying import checks_in
from dppfl_conformance.reports.saving import save_case
from dppfl_reference.adapter import adapter
from tests.conformance.commands import FIXTURES, toy

SAMPLES = FIXTURES / "saved-case"
TEXT = (SAMPLES / "decode.generated.json").read_text(encoding="utf-8")


def replay(suite, text, manner="right"):
    Path("case.json").write_bytes(text.encode())
    return suite("replay", "case.json", "--", *toy(manner))


def test_cases_saved_by_version_1_still_open_and_pass_on_the_reference():
    cases = [case for path in SAMPLES.iterdir() for case in read_cases(path)]
    assert {case.op for case in cases} == {"decode", "client", "contract"}
    assert [check(adapter, case) for case in cases] == [None] * 3


def test_a_saved_case_gives_the_same_verdict_after_an_editor_has_had_it(suite):
    text = "\ufeff" + json.dumps(json.loads(TEXT), indent=4).replace("\n", " \r\n")
    assert (replay(suite, text).status, replay(suite, text, "wrong").status) == (0, 1)


@pytest.mark.parametrize(
    "name",
    ["parse/largest", "expand/rejected-last-word", "seal/seed", "client/paper/deal-in-a-triple"],
)
def test_saving_loses_nothing_of_a_case(name, tmp_path):
    (case,) = (case for case in vectors(name.split("/")[0]) if case.name == name)
    path = save_case(case, tmp_path)
    assert read_cases(path) == (case,)
    assert [item.name for item in checks_in(path)] == [name]
    assert path.stat().st_size < 20_000


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"format":1', '"format":2', "has format 2, and this release reads 1: upgrade dppfl"),
        ('"protocol":1', '"protocol":2', "protocol"),
        ('"rules"', '"rulse"', "rulse"),
        ('"fraction_bits"', '"fraction_bit"', "fraction_bit: Extra inputs"),
        ('"values"', '"value"', "value: Extra inputs"),
        ('"op":"decode"', '"op":"decod"', "no operation is called 'decod'"),
        ('"ffffff3f"', '{"$runs":[["00",1000000000000]]}', "longer than 16 MiB"),
        ('"ffffff3f"', "[" * 100_000, "is not a file of cases"),
        ("]}\n", "", "is not a file of cases"),
    ],
    ids=range(9),
)
def test_a_case_that_is_newer_or_damaged_is_refused_with_the_cause(right, wrong, message, suite):
    done = replay(suite, TEXT.replace(right, wrong))
    assert (done.status, done.err.count("\n")) == (2, 1)
    assert message in done.err


def test_a_case_that_cannot_be_judged_is_refused_before_the_adapter_is_blamed(suite):
    done = replay(suite, to_text([vectors("seal")[0].model_copy(update={"keys": {}})]))
    assert (done.status, "has no key for party" in done.err) == (2, True)

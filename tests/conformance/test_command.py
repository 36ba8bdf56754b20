import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dppfl_conformance import vectors
from tests.conformance.commands import ROOT, toy

DECODING = [case.name for case in vectors("decode")]


def verdicts(done):
    results = json.loads(done.out)["results"]
    return {r["name"]: r["verdict"] for r in results if r["verdict"] != "not_offered"}


def test_a_right_adapter_passes_shows_what_was_not_covered_and_leaves_no_file(suite):
    done = suite("run", "--json", "--seed", 7, "--", *toy("right"))
    report = json.loads(done.out)
    assert (done.status, report["passed"], report["seed"], report["format"]) == (0, True, 7, 1)
    assert verdicts(done) == dict.fromkeys([*DECODING, "decode/generated"], "passed")
    assert "encode" in report["not_covered"]["operations"]
    assert "ENCODE-1" in report["not_covered"]["rules"]
    assert "ENCODE-5" not in report["not_covered"]["rules"]
    assert list(Path().iterdir()) == []


def test_a_failure_shows_the_rule_the_shrunk_input_and_a_command_that_replays_it(suite):
    done = suite("run", "--failures", "größe & co", "--", *toy("wrong"))
    assert done.status == 1
    vector, shrunk = done.out.split("\n\n")[:2]
    assert vector.startswith("FAIL decode/middle: breaks ENCODE-5")
    for part in [
        "values, element 0 of 1",
        "expected  1073741823.0",
        "actual    -1073741824.0",
        '{"vector": "ffffff3f", "fraction_bits": 0}',
        "An element v stands for the signed integer v",
    ]:
        assert part in shrunk
    program, *arguments = shlex.split(shrunk.partition("  replay ")[2])
    assert program == "dppfl-conformance"
    again = suite(*arguments)
    assert (again.status, "actual    -1073741824.0" in again.out) == (1, True)
    assert suite(*arguments[:-1], "right").status == 0


def test_junit_and_markdown_agree_with_json(suite):
    files = "--junit", "out/junit.xml", "--markdown", "out/summary.md"
    report = json.loads(suite("run", "--json", *files, "--", *toy("wrong")).out)
    counts, junit = report["counts"], ElementTree.parse("out/junit.xml").find("testsuite")
    assert int(junit.get("tests")) == sum(counts.values())
    assert int(junit.get("skipped")) == counts["not_offered"]
    assert int(junit.get("failures")) == counts["failed"] > 0
    failure = junit.find("testcase[@name='decode/middle']/failure")
    assert failure.get("message") == "decode/middle: breaks ENCODE-5"
    assert "dppfl-conformance replay" in failure.text
    summary = Path("out/summary.md").read_text(encoding="utf-8")
    assert summary.startswith("## DPPFL conformance: failed")
    assert f"| primitives | {counts['passed']} passed, {counts['failed']} failed" in summary


def test_junit_records_a_run_that_never_began(suite):
    suite("run", "--junit", "junit.xml", "--", "false")
    assert ElementTree.parse("junit.xml").find("testsuite").get("errors") == "1"


def test_an_adapters_words_stay_text_in_every_report(suite):
    done = suite("run", "--junit", "junit.xml", "--markdown", "summary.md", "--", *toy("shouts"))
    summary = Path("summary.md").read_text(encoding="utf-8")
    assert "&lt;/pre&gt;&lt;script&gt;" in summary
    assert "<script>" not in summary
    assert "\n# größe" not in summary
    assert "<script>" in ElementTree.parse("junit.xml").find(".//failure").text
    assert "\x1b" not in done.out + summary


@pytest.mark.parametrize(
    ("options", "names"),
    [
        ("--budget vectors", DECODING),
        ("--only decode/middle --only */generated", ["decode/middle", "decode/generated"]),
        ("--only decode/ --skip decode/gen*", DECODING),
        ("--level primitives --rule ENCODE-5 --profile summed --budget vectors", DECODING),
    ],
)
def test_filters_choose_checks(options, names, suite):
    assert list(verdicts(suite("run", "--json", *options.split(), "--", *toy("right")))) == names


def test_a_profile_leaves_out_the_other_profiles_checks(suite):
    done = suite("run", "--json", "--level", "rounds", "--profile", "summed", "--", *toy("right"))
    assert [r["name"] for r in json.loads(done.out)["results"]] == ["rounds/summed/generated"]


@pytest.mark.parametrize("options", ["--level wire", "--rule GROUP-3", "--skip *"])
def test_a_run_that_checks_nothing_fails(options, suite):
    done = suite("run", *options.split(), "--", *toy("right"))
    assert (done.status, "nothing was checked" in done.out) == (1, True)


def test_fail_fast_stops_at_the_first_failure(suite):
    found = verdicts(suite("run", "--json", "--fail-fast", "--", *toy("wrong")))
    assert (found["decode/middle"], found["decode/generated"]) == ("failed", "not_run")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run", "Missing argument"),
        ("run -- ./no-such-adapter", "cannot run './no-such-adapter'"),
        ("run --only decod -- true", "no check is called 'decod' (did you mean 'decode'?)"),
        ("run --rule group-3 -- true", "did you mean 'GROUP-3'?"),
        ("run --budget huge -- true", "'huge' is not one of"),
        ("run --seed -1 -- true", "--seed"),
        ("run --timeout nan -- true", "timeout"),
        ("run --known-failures missing.txt -- true", "cannot read missing.txt"),
        ("replay missing.json -- true", "cannot read missing.json"),
        ("explain GROUP-99", "no rule is called 'GROUP-99'"),
        ("regenerate", "is not the root of dppfl's source tree"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, message, suite):
    done = suite(*line.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err


def test_a_folder_that_cannot_be_written_does_not_cost_the_verdict(suite):
    Path("file").touch()
    done = suite("run", "--budget", "vectors", "--failures", "file/x", "--", *toy("wrong"))
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "FAIL decode/middle" in done.out


def test_list_and_explain_lead_from_a_check_to_its_rules_text(suite):
    assert json.loads(suite("list", "--json").out)["decode/middle"] == ["ENCODE-5"]
    assert suite("list", "--only", "decode/middle").out == "decode/middle  ENCODE-5\n"
    assert "An element v stands for" in suite("explain", "encode-5").out


def test_a_search_claims_only_the_rules_of_its_own_profile(suite):
    rules = json.loads(suite("list", "--json").out)["client/paper/generated"]
    assert ("PAPER-3" in rules, "SUMMED-2" in rules) == (True, False)


def test_export_gives_the_vectors_and_their_schemas_and_overwrites_nothing(suite):
    assert suite("export", "v").status == 0
    shipped = ROOT / "conformance/dppfl_conformance/vectors/expand.json"
    assert Path("v/expand.json").read_bytes() == shipped.read_bytes()
    assert json.loads(Path("v/depth/expand.json").read_bytes())["cases"][0]["op"] == "expand"
    published = {path.name for path in (ROOT / "spec/schemas").iterdir()}
    assert {path.name for path in Path("v/schemas").iterdir()} == published
    assert suite("export", "v").status == 2

import json
from pathlib import Path

import pytest

from tests.conformance.commands import FIXTURES, toy

# These cases are newer than the stored file, and find the same mistake.
AS_RELEASED = "--skip", "decode/size"
TEXT = (FIXTURES / "known-failures/known-failures.txt").read_text(encoding="utf-8")


def run_with(suite, text, manner, *options):
    Path("écarts connus.txt").write_bytes(text if isinstance(text, bytes) else text.encode())
    return suite("run", "--known-failures", "écarts connus.txt", *options, "--", *toy(manner))


def test_the_failures_in_a_version_1_file_do_not_fail_the_run(suite):
    done = run_with(suite, TEXT, "wrong", "--json", *AS_RELEASED)
    assert (done.status, json.loads(done.out)["counts"]["known"]) == (0, 2)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffdecode/middle\r\n",
        "# größe\rdecode/middle\r",
        "\n\n \tdecode/middle\u00a0 ",
        "decode/middle\ndecode/middle\n",
    ],
)
def test_the_file_may_be_saved_as_people_save_it(text, suite):
    assert run_with(suite, text, "wrong", "--budget", "vectors", *AS_RELEASED).status == 0


def test_a_failure_that_is_not_listed_fails_the_run(suite):
    assert run_with(suite, "decode/generated", "wrong", "--budget", "vectors").status == 1


def test_an_entry_that_passes_fails_the_run(suite):
    done = run_with(suite, TEXT, "right")
    assert done.status == 1
    assert "the known failure 'decode/middle' now passes" in done.out
    assert "the known failure 'decode/gen*' now passes" in done.out
    assert "contract/summed' now passes" not in done.out


def test_a_pattern_stands_while_one_of_its_checks_fails_or_was_left_out(suite):
    quickly = "--budget", "vectors"
    assert run_with(suite, "decode", "wrong", *quickly).status == 0
    assert run_with(suite, "decode", "wrong", *quickly, "--skip", "decode/middle").status == 0
    assert run_with(suite, "decode", "right", *quickly).status == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("decode/midle", "no check is called 'decode/midle' (did you mean 'decode/middle'?)"),
        (TEXT.encode("utf-16"), "save it as UTF-8"),
        ("decode\n" * 2**18, "larger than 1 MiB"),
        ("x" * 2**19, "no check is called 'xxx"),
    ],
    ids=["misspelt", "utf-16", "large", "long"],
)
def test_a_file_that_cannot_be_followed_is_refused_with_the_cause(text, message, suite):
    done = run_with(suite, text, "wrong")
    assert (done.status, message in done.err, len(done.err) < 400) == (2, True, True)

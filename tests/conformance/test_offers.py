"""An adapter may be newer than the suite."""

import json
from pathlib import Path

from tests.conformance.commands import toy


def test_an_unknown_operation_profile_or_key_is_passed_over_with_a_warning(suite):
    options = "--budget", "vectors", "--markdown", "summary.md"
    done = suite("run", "--json", *options, "--", *toy("offers-more"))
    report = json.loads(done.out)
    assert (done.status, report["adapter"]["profiles"]) == (0, ["paper"])
    assert report["counts"]["passed"] > 0
    assert report["warnings"] == [
        "it offers 'teleport', which is no operation that this suite knows",
        "it offers 'quantum', which is no profile that this suite knows",
    ]
    assert "teleport" in Path("summary.md").read_text(encoding="utf-8")
    assert "'quantum'" in suite("run", *options, "--", *toy("offers-more")).out


def test_the_input_of_hello_stays_as_it_was_released(suite):
    assert (
        suite("run", "--only", "decode/middle", "--", "sh", "-c", "head -n 1 > asked").status == 1
    )
    assert json.loads(Path("asked").read_bytes())["input"] == {"version": 1}

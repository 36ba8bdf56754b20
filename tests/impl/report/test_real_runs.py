import re
import shlex
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from dppfl.runs.folder import RunFolder
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.report.pages import Page, dppfl, report

MANUAL = Path(__file__).parents[3] / "docs" / "report.md"
SMALL = "--clients", 4, "--rounds", 2, "--local-epochs", 0


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """The manual's example, as it is written there."""
    example = re.search(r"```sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    with chdir(folder := tmp_path_factory.mktemp("manual")):
        for line in example.replace("\\\n", "").splitlines():
            assert dppfl(*shlex.split(line)[1:]) == 0
    return RunFolder(folder / "runs" / "lopsided")


def test_a_lopsided_run_with_dropouts_finishes_and_each_lost_client_is_explained(lopsided):
    setup, page = lopsided.setup(), Page(lopsided.path / "report.html")
    assert (setup.labels["split"], setup.settings.dropout) == ("dirichlet", 0.2)
    assert max(setup.weights) > 2 * min(setup.weights)
    assert lopsided.summary().test_accuracy > 0.85

    reasons = set()
    for metrics in lopsided.metrics():
        said = page.sentences(metrics.round)
        for client in set(metrics.invited) - set(metrics.included):
            assert any(re.match(rf"(Attempt \d+: c|C)lient {client} \w", each) for each in said)
        for lost in metrics.lost:
            assert any(each.endswith(f"lient {lost.client} {lost.explanation}.") for each in said)
            reasons.add(lost.reason)
    assert reasons == {"NO_JOIN", "NO_DEAL", "NO_UPLOAD", "NO_OPEN", "PARTNER_LOST"}
    assert {row[0] for row in page.rows("dropouts")} == reasons


def test_the_page_agrees_with_the_summary(lopsided):
    summary, page = lopsided.summary(), Page(lopsided.path / "report.html")
    facts, clients = page.facts(), page.rows("clients")
    assert facts["Test accuracy"] == f"{summary.test_accuracy:.2%}"
    assert facts["Updates lost"].startswith(f"{summary.lost_clients} of ")
    assert facts["Sent to the ledger"] == f"{summary.bytes / 1e6:.1f} MB"
    assert facts["model digest"] == summary.model_digest
    assert sum(int(row[3]) - int(row[4]) for row in clients) == summary.lost_clients
    assert page.text("audit").startswith(f"Audit passed. Checked {summary.blocks} blocks")
    assert [row[0] for row in page.rows("costs")] == [
        *("TRAIN", "JOIN", "DEAL", "UPLOAD", "OPEN", "RECOVER", "VERIFY", "RELEASE", "EVALUATE")
    ]


def test_a_failed_audit_is_on_the_page_and_in_the_exit_status(lopsided, tmp_path, capsys):
    copy = RunFolder(shutil.copytree(lopsided.path, tmp_path / "run"))
    copy.final_model.write_bytes(copy.initial_model.read_bytes())
    assert dppfl("report", copy.path) == 1
    assert "the audit failed" in capsys.readouterr().err
    verdict = Page(copy.path / "report.html").text("audit")
    assert verdict.startswith("Audit failed.") and "model.safetensors" in verdict


def test_a_skipped_audit_is_not_called_passed(lopsided, tmp_path):
    assert dppfl("report", lopsided.path, "--no-audit", "--out", tmp_path / "page.html") == 0
    assert Page(tmp_path / "page.html").text("audit").startswith("Audit not run.")


def test_an_unfinished_run_is_reported_and_audited_as_far_as_it_got(tmp_path):
    run = RunFolder(tmp_path / "run")
    assert dppfl("train", *SMALL, "--profile", "summed", "--out", run.path) == 0
    run.summary_file.unlink()
    run.final_model.unlink()
    run.metrics_file.write_bytes(run.metrics_file.read_bytes()[:-50])
    page = report(run.path)
    assert "Not finished: 1 of 2 rounds" in page.text()
    assert page.facts()["Test accuracy"] == "not measured"
    assert re.match("Audit passed.*no final model", page.text("audit"))
    assert re.search("Not checked.*metrics.jsonl: the rounds after 1", page.text("audit"))


def test_a_plain_run_says_that_it_has_no_ledger(tmp_path):
    assert dppfl("train", *SMALL, "--aggregation", "plain", "--out", tmp_path / "run") == 0
    page = report(tmp_path / "run")
    assert page.text("audit").startswith("Audit not run. Plain aggregation has no ledger")
    assert [row[0] for row in page.rows("costs")] == ["TRAIN", "SUM", "EVALUATE"]


@pytest.mark.fabric
def test_a_fabric_run_is_audited_from_its_exported_blocks(tmp_path):
    require_fabric()
    assert dppfl("train", *SMALL, "--ledger", "fabric", "--out", tmp_path / "run") == 0
    page = report(tmp_path / "run")
    assert "fabric ledger" in page.text()
    assert page.text("audit").startswith("Audit passed.")

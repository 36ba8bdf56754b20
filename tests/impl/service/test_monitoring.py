"""Health, metrics and logs, of the service and of a party."""

import logging
import re
from pathlib import Path
from unittest.mock import Mock

import pytest
from prometheus_client.parser import text_string_to_metric_families

from dppfl.deployment import waiting
from dppfl.deployment.monitoring import monitored
from dppfl.ledgers.http.url import Url
from dppfl.ledgers.interface import LedgerAway
from dppfl_spec import End
from tests.impl.deployment.commands import dppfl, error_of
from tests.impl.deployment.threads import Site, results
from tests.impl.service.serving import SmallTask, request, serving, token_of

PAGE = (Path(__file__).parents[3] / "docs/service.md").read_text(encoding="utf-8")


def samples(url, prefix):
    """By name and labels. Each name must be on the page."""
    found = {}
    for family in text_string_to_metric_families(request(url, "GET", "/metrics").body.decode()):
        if family.name.startswith(prefix) and not family.name.endswith("_created"):
            assert re.search(f"`{family.name.removeprefix(prefix)}(_total)?`", PAGE)
            for each in family.samples:
                found[each.name.removeprefix(prefix), *each.labels.values()] = each.value
    return found


def test_the_service_counts_what_it_does_and_logs_no_flood_and_no_token(tmp_path, caplog):
    task = SmallTask()
    with caplog.at_level(logging.INFO, "dppfl"), serving(tmp_path) as url:
        task.send(url, End(task=task.id))
        task.create(url).send(url, task.creation)
        token = token_of(url, task.keys[0])
        for _ in range(3):
            request(url, "GET", "/v1/snapshot", token[:-4] + "0000")
        found = samples(url, "dppfl_ledger_")
    outcomes = [found["transactions_total", n] for n in ("UNKNOWN_TASK", "accepted", "duplicate")]
    assert (outcomes, found["height",], found["block_seconds_count",]) == ([1, 1, 1], 1, 1)
    assert found["requests_total", "snapshot", "401"] == 3
    assert found["rejections_total", "UNAUTHENTICATED"] == 3
    assert caplog.text.count("UNAUTHENTICATED") == 1
    assert token.split(".")[2][:16] not in caplog.text


def test_a_party_shows_its_rounds_and_whether_the_ledger_is_away(tmp_path):
    site = Site(tmp_path)
    with monitored("0") as port:
        url = Url(False, "127.0.0.1", port)
        before = samples(url, "dppfl_party_")
        finished = results(site.start())
        after = samples(url, "dppfl_party_")
        applied = "rounds_total", "APPLIED"
        assert (after[applied] - before[applied], after["round",]) == (len(finished), 1)

        def away():
            raise LedgerAway

        patient = waiting.PatientLedger(None, patience=0)
        with pytest.raises(LedgerAway):
            patient.insist(away)
        assert request(url, "GET", "/health").status == 503
        assert samples(url, "dppfl_party_")["ledger_up",] == 0
        patient.insist(int)
        assert request(url, "GET", "/health").status == 200


def test_the_flag_serves_a_party_and_no_other_command(tmp_path):
    site = Site(tmp_path)
    with site.link("admin") as link:
        link.end()
    member = "member", site.file, "--folder", tmp_path / "m0"
    code, _, log = dppfl("--metrics", "127.0.0.1:0", *member)
    assert code == 0
    assert re.match(r"\d{4}-\S+ /health and /metrics are on port \d+\n", log)
    assert "PORT or HOST:PORT" in error_of(2, "--metrics", "99999", *member)
    assert "is for client" in error_of(2, "--metrics", "0", "task", "inspect", site.file)


def test_a_long_outage_does_not_fill_a_partys_log(monkeypatch, caplog):
    monkeypatch.setattr(waiting, "_LONGEST_PAUSE_S", 0)
    call = Mock(side_effect=[LedgerAway] * 100 + ["back"])
    with caplog.at_level(logging.INFO, "dppfl"):
        assert waiting.PatientLedger(None, patience=600).insist(call) == "back"
    assert caplog.text.count("is away") == 2
    assert re.search(r"trying again for \d+ s \(--patience\)", caplog.messages[0])
    assert caplog.messages[2:] == ["the ledger is back"]

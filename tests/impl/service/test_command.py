"""`dppfl ledger`, and `dppfl audit` on a URL."""

import json
import re
import signal
import sqlite3
from contextlib import closing
from unittest.mock import ANY

import pytest

from dppfl.ledgers.http import url as urls
from dppfl.service.server import Server
from dppfl_spec import End
from tests.impl.deployment.commands import dppfl, dppfl_json, error_of
from tests.impl.deployment.threads import LONG
from tests.impl.service.serving import ServiceProcess, SmallTask, make_certificate, request, serving


def serve(folder, *flags):
    return "ledger", "serve", "--folder", folder, "--port", 0, *flags


def test_a_receipt_survives_a_kill_and_a_signal_stops_the_service_cleanly(tmp_path):
    task = SmallTask()
    with closing(ServiceProcess(tmp_path / "ledger")) as service:
        assert service.url.host == "127.0.0.1"
        task.create(service.url)
        service.close()
        service.start()
        assert task.send(service.url, task.creation).duplicate
        assert "another service is using" in error_of(1, *serve(tmp_path / "ledger"))
        service.process.send_signal(signal.SIGTERM)
        assert service.process.wait(LONG) == 0
    assert [path.name for path in (tmp_path / "ledger").iterdir()] == ["ledger.db"]
    log = service.log.read_text()
    assert all(re.match(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d[+-]\d{4} ", x) for x in log.splitlines())
    assert f"task {task.id.hex()[:16]}: Create" in log
    assert "Creators: anyone. Readers: anyone" in log
    assert re.findall("new, empty ledger|holds 1 block$", log, re.M) == [
        "new, empty ledger",
        "holds 1 block",
    ]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--reader anyone", "say who may create"),
        ("--creator ada", "'ada' is no file and no enrolment"),
        ("--creator cert.pem", "line 1 of cert.pem must be 64"),
        ("--tls-cert cert.pem", "give both"),
        ("--tls-cert cert.pem --tls-key absent.pem", "no file absent.pem"),
        ("--tls-cert key.pem --tls-key cert.pem", "not a certificate and its own key"),
        ("--tls-cert cert.pem --tls-key other/key.pem", "not a certificate and its own key"),
        ("--folder cert.pem", "not a folder"),
    ],
)
def test_a_wrong_option_is_named_before_anything_is_made(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    make_certificate(tmp_path)
    make_certificate(tmp_path / "other")
    assert words in error_of(2, *serve("ledger", *flags.split()))
    assert not (tmp_path / "ledger").exists()


def test_a_port_in_use_is_named(tmp_path, url):
    assert f"cannot listen on port {url.port}" in error_of(1, *serve(tmp_path, "--port", url.port))


def test_a_network_needs_creators_and_is_warned_of_without_tls(tmp_path, monkeypatch):
    # Loopback stands in for a network.
    monkeypatch.setattr(urls, "is_loopback", lambda host: False)
    monkeypatch.setattr(Server, "serve_until_stopped", lambda server: None)
    assert "say who may create" in error_of(2, *serve(tmp_path))
    line = dppfl("task", "enrol", tmp_path / "admin")[1]
    listed = tmp_path / "operators.txt"
    listed.write_text(f"\ufeff# Ours\r\n{line}\r\n {'cd' * 32}\r\n", encoding="utf-8")
    named = [line, tmp_path / "admin/credential.txt", "ab" * 32, listed]
    code, _, log = dppfl(*serve(tmp_path, *(f"--creator={who}" for who in named)))
    assert (code, "without TLS" in log, "Creators: 3. Readers: 0" in log) == (0, True, True)
    certificate, key = make_certificate(tmp_path)
    flags = "--creator", "anyone", "--tls-cert", certificate, "--tls-key", key
    code, printed, log = dppfl(*serve(tmp_path, *flags))
    assert (code, "without TLS" in log, printed[:8]) == (0, False, "https://")


def test_a_backup_by_folder_or_url_restores_the_same_ledger(tmp_path):
    task, copies = SmallTask(), [tmp_path / "by-folder.db", tmp_path / "restored/ledger.db"]
    copies[1].parent.mkdir()
    with serving(tmp_path / "ledger") as url:
        task.create(url)
        audit = dppfl_json("audit", url)
        assert "same history" in audit["unchecked"][str(url)][-1]
        assert dppfl_json("audit", tmp_path / "ledger") == audit | {"unchecked": {"ledger.db": ANY}}
        for source, copy in zip((tmp_path / "ledger", url), copies, strict=True):
            assert dppfl_json("ledger", "backup", source, copy)["last_block"] == audit["last_block"]
            assert dppfl_json("audit", copy) == audit | {"unchecked": {copy.name: ANY}}
        assert "must be a new file" in error_of(2, "ledger", "backup", url, copies[0])
    with serving(tmp_path / "restored") as url:
        assert task.send(url, task.creation).duplicate
        assert not task.send(url, End(task=task.id)).duplicate
    assert "no ledger at" in error_of(2, "ledger", "backup", tmp_path, tmp_path / "none.db")
    assert "whether it is running" in error_of(1, "ledger", "backup", url, tmp_path / "none.db")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "by-folder.db",
        "ledger",
        "restored",
    ]


def test_the_audit_by_url_fails_a_service_whose_state_was_changed(tmp_path):
    with serving(tmp_path) as url:
        task = SmallTask().create(url)
        with closing(sqlite3.connect(tmp_path / "ledger.db")) as file, file:
            changed = bytes(32), task.key("credential/0")
            file.execute("UPDATE state SET value = ? WHERE key = ?", changed)
        assert "credential of party 0" in error_of(1, "audit", url)
        assert json.loads(request(url, "GET", "/health").body) == {"status": "ok"}

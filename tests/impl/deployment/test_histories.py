"""A ledger is recreated or restored from a copy, while the parties keep their folders."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dppfl import DppflError, MemberRunner
from dppfl.deployment.operator import Operator
from dppfl.party.store import PartyStore
from dppfl_spec import Outcome, Phase
from tests.impl.deployment.commands import dppfl, dppfl_json, error_of
from tests.impl.deployment.test_client_command import CLIENT, site  # noqa: F401
from tests.impl.deployment.threads import LONG, Site, background, results


def delete_ledger(home):
    for file in home.glob("ledger.db*"):
        file.unlink()


def recreate(task):
    delete_ledger(task.home)
    task.operate(Operator.create)


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def play_out(task, rounds, *client):
    task.rewrite(rounds=rounds)
    others = task.start_others()
    summary = dppfl_json(*client)
    assert summary["model_digest"] == results(others)["hub"]
    return summary


@pytest.fixture
def task(site):  # noqa: F811
    return site


def test_a_checkpoint_of_a_recreated_ledger_is_refused_wherever_the_new_one_stands(task):
    first = play_out(task, 1, *CLIENT)
    model = Path(first["model_file"])
    model.unlink()
    recreate(task)
    assert "round 1, which the ledger has not finished" in error_of(1, *CLIENT)

    Path("fresh").mkdir()
    shutil.copy("task/c0/key.pem", "fresh")
    elsewhere = [word.replace("task/c0", "fresh") for word in CLIENT]
    for rounds in (1, 2):
        true = play_out(task, rounds, *elsewhere)
        assert "the ledger has another model after round 1" in error_of(1, *CLIENT)
    assert not model.exists()

    next(model.parent.glob("checkpoint-*")).unlink()
    assert dppfl_json(*CLIENT)["model_digest"] == true["model_digest"] != first["model_digest"]


def test_a_checkpoint_that_is_ahead_of_a_restored_ledger_is_refused(task):
    play_out(task, 1, *CLIENT)
    copy_database("task/ledger.db", "older.db")
    play_out(task, 2, *CLIENT)
    copy_database("older.db", "task/ledger.db")
    warning = "recreated or restored.*do not carry on.*reveal a client's update.*this checkpoint"
    assert re.search(warning, error_of(1, *CLIENT))


def test_a_summary_counts_the_ledgers_rounds_and_says_why_some_applied_nothing(task):
    play_out(task, 1, *CLIENT)
    task.rewrite(rounds=3, join_timeout=0.01)
    coordinator = "coordinator", task.file, "--folder", "task/hub"
    lines = dppfl(*coordinator)[1].splitlines()
    assert lines[:2] == ["hub: 1 of 3 rounds applied", "2 not applied: too few clients took part"]

    task.rewrite(rounds=1)
    summary = dppfl_json(*CLIENT)
    assert (summary["rounds"], summary["ledger_rounds"], summary["not_applied"]) == (1, 3, {})
    assert "the ledger has 3 rounds, and this model follows round 1" in dppfl(*CLIENT)[1]


def test_a_member_does_not_send_the_release_of_another_history(tmp_path, monkeypatch, caplog):
    small = Site(tmp_path, protocol={"profile": "summed"})
    with monkeypatch.context() as killed:
        # As if the members were killed once they had released.
        erase = PartyStore.erase_finished
        killed.setattr(PartyStore, "erase_finished", lambda store, round: None)
        results(small.start())
    for name in small.clients:
        with closing(PartyStore(tmp_path / name)) as store:
            erase(store, small.header())
    recreate(small)

    finished = results(small.start())["hub"]
    assert (finished.outcome, small.header().attempt) == (Outcome.APPLIED, 1)
    assert np.allclose(finished.mean, small.mean(small.clients))
    assert "the ledger lacks messages that m0 has sent" in caplog.text


def test_messages_of_the_headers_own_phase_are_kept(tmp_path):
    small = Site(tmp_path)
    small.open()
    join = small.header()
    deal = join.model_copy(update={"phase": Phase.DEAL})
    with closing(PartyStore(tmp_path / "c0")) as store:
        seed = store.seed(join)
        store.store(deal, [(b"deal", b"")])
        assert not store.erase_if_ahead(deal) and store.seed(deal) == seed
        assert store.erase_if_ahead(join) and store.seed(deal) != seed
        assert store.stored(deal) == []


@pytest.mark.parametrize("change", [recreate, lambda small: delete_ledger(small.home)])
def test_a_party_does_not_wait_for_ever_on_a_deleted_ledger(tmp_path, change):
    small = Site(tmp_path)

    def serve():
        with MemberRunner(small.file, tmp_path / "m0") as member:
            change(small)
            member.play(1)

    with pytest.raises(DppflError, match=r"ledger\.db was deleted or replaced while in use"):
        background(serve).result(LONG)

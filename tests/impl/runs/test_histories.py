"""A stopped run whose ledger and checkpoint come from different times, or different runs."""

import shutil
from pathlib import Path

import pytest

from dppfl import DppflError
from tests.impl.learning.small import train

ROUNDS = 3


def stop_after(number, out="run", **options):
    def stop(metrics):
        if metrics.round == number:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(rounds=ROUNDS, with_={"out": out, "resume": True, "on_round": stop, **options})


def assert_refused(words):
    with pytest.raises(DppflError, match=f"does not belong to the run's ledger: .*{words}"):
        train(rounds=ROUNDS, with_={"out": "run", "resume": True})
    assert not Path("run/model.safetensors").exists()


@pytest.fixture
def older():
    stop_after(1)
    return Path(shutil.copytree("run", "older"))


def test_a_lost_ledger_is_not_replaced_by_an_empty_one():
    stop_after(ROUNDS)
    Path("run/ledger.sqlite").unlink()
    assert_refused("round 3, which the ledger has not finished")


def test_a_ledger_that_is_older_than_the_checkpoint(older):
    stop_after(2)
    shutil.copy(older / "ledger.sqlite", "run")
    assert_refused("round 2, which the ledger has not finished")


def test_a_checkpoint_that_is_older_than_the_ledger(older):
    stop_after(ROUNDS)
    shutil.copytree(older / "private", "run/private", dirs_exist_ok=True)
    shutil.copy(older / "metrics.jsonl", "run")
    assert_refused("round 1, and the ledger has 3")


def test_a_ledger_whose_last_round_went_otherwise(older):
    stop_after(2)
    stop_after(2, older, transform=lambda number, client, update: 2 * update)
    shutil.copy(older / "ledger.sqlite", "run")
    assert_refused("another model after round 2")


def test_the_ledger_of_another_run_with_the_same_settings():
    stop_after(1)
    stop_after(1, "other")
    shutil.copy("other/ledger.sqlite", "run")
    assert_refused("round 1, which the ledger has not finished")


def test_a_run_that_has_lost_its_signing_secret():
    stop_after(1)
    Path("run/private/signing.secret").unlink()
    assert_refused("created with other keys")

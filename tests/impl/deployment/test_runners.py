import logging
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dppfl.audit.embedded import audit_embedded
from dppfl.deployment.client import ClientRunner
from dppfl.deployment.member import MemberRunner
from dppfl.deployment.operator import Operator
from dppfl.deployment.waiting import PatientLedger
from dppfl.errors import DppflError, InputError
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.ledgers.interface import LedgerAway
from dppfl.party.folder import make_key
from dppfl_spec import (
    ClientJoin,
    Deal,
    LossReason,
    Outcome,
    Release,
    Status,
    Upload,
    UploadChunk,
    parse,
)
from tests.impl.deployment.threads import LONG, MODEL, Site, background, results, until


class Crash(Exception):
    pass


@pytest.fixture
def crash(monkeypatch):
    """`crash(site, name, kind)` stops a party once, just before it would send such a message."""
    traps, submit = set(), EmbeddedLedger.submit

    def trapped(ledger, transactions):
        transactions = list(transactions)
        for transaction in transactions:
            if (trap := (transaction.credential, type(parse(transaction.message)))) in traps:
                traps.remove(trap)
                raise Crash
        return submit(ledger, transactions)

    monkeypatch.setattr(EmbeddedLedger, "submit", trapped)
    return lambda site, name, kind: traps.add((credential_of(make_key(site.home / name)), kind))


def crashed(futures, name):
    assert isinstance(futures.pop(name).exception(LONG), Crash)


def seeds(folder):
    with closing(sqlite3.connect(folder / "state.db")) as state:
        return [seed for (seed,) in state.execute("SELECT seed FROM seeds")]


def assert_mean(site, finished, names):
    assert finished.included == tuple(names)
    assert np.abs(finished.mean - site.mean(names)).max() <= finished.error_bound


@pytest.mark.parametrize("profile", ["paper", "summed"])
def test_phases_close_early_and_every_party_gets_the_same_mean(tmp_path, profile):
    site = Site(tmp_path, protocol={"profile": profile})
    finished = results(site.start())
    assert_mean(site, finished["hub"], site.clients)
    assert {finished[name].mean.tobytes() for name in site.clients} == {
        finished["hub"].mean.tobytes()
    }
    assert {finished[name] for name in site.members} == {Outcome.APPLIED}


@pytest.mark.parametrize("kind", [UploadChunk, Upload])
def test_a_restarted_client_sends_the_upload_that_it_stored(tmp_path, crash, kind):
    site = Site(tmp_path)
    crash(site, "c0", kind)
    futures = site.start()
    crashed(futures, "c0")
    futures["c0"] = background(site.client, "c0", update=lambda: np.ones(5))
    assert_mean(site, results(futures)["c0"], site.clients)


def test_a_seed_is_fresh_for_each_attempt_and_in_no_file_afterwards(tmp_path, crash):
    site = Site(tmp_path, clients=2)
    crash(site, "c0", Deal)
    crash(site, "c1", Deal)
    futures = site.start(without=["hub"])
    site.open()
    site.time_out("JOIN", "hub")
    crashed(futures, "c0")
    crashed(futures, "c1")
    drawn = seeds(tmp_path / "c0") + seeds(tmp_path / "c1")
    site.operate(Operator.abandon, 1)
    results(futures)

    crash(site, "c0", Deal)
    futures = site.start(2)
    crashed(futures, "c0")
    drawn += seeds(tmp_path / "c0")
    futures["c0"] = background(site.client, "c0", 2)
    assert results(futures)["c0"].outcome is Outcome.APPLIED
    assert len(drawn) == len(set(drawn)) == 3
    for name in (*site.clients, *site.members):
        files = b"".join(path.read_bytes() for path in (tmp_path / name).iterdir())
        assert not any(seed in files for seed in drawn)
        assert seeds(tmp_path / name) == []


def test_catching_up_keeps_the_seed_of_the_attempt_under_way(tmp_path, crash):
    site = Site(tmp_path, rounds=2)
    results(site.start())
    crash(site, "c0", Deal)
    futures = site.start(2, rejoin_released=True)
    crashed(futures, "c0")
    assert_mean(site, site.client("c0", 1, update=pytest.fail), site.clients)
    futures["c0"] = background(site.client, "c0", 2)
    assert_mean(site, results(futures)["c0"], site.clients)


def test_an_older_copy_of_a_folder_never_uploads_again_under_its_mask(tmp_path, crash):
    site = Site(tmp_path)
    crash(site, "c0", Deal)
    futures = site.start()
    crashed(futures, "c0")
    shutil.copy(tmp_path / "c0/state.db", tmp_path / "backup")
    crash(site, "c0", Upload)
    with pytest.raises(Crash):
        site.client("c0")
    shutil.copy(tmp_path / "backup", tmp_path / "c0/state.db")
    assert_sits_out_its_upload(site, futures)


def test_a_client_that_lost_its_seed_stays_silent_instead_of_spoiling_the_sum(tmp_path, crash):
    site = Site(tmp_path)
    crash(site, "c0", UploadChunk)
    futures = site.start()
    crashed(futures, "c0")
    (tmp_path / "c0/state.db").unlink()
    assert_sits_out_its_upload(site, futures)


def assert_sits_out_its_upload(site, futures):
    warned = []
    handler = logging.Handler()
    handler.emit = lambda record: warned.append(record.getMessage())
    logging.getLogger("dppfl").addHandler(handler)
    futures["c0"] = background(site.client, "c0", update=pytest.fail)
    until(lambda: futures["c0"].done() or "lacks the attempt's state" in "".join(warned))
    logging.getLogger("dppfl").removeHandler(handler)
    site.time_out("UPLOAD", "c0")
    assert_mean(site, results(futures)["c0"], ["c2", "c3"])


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_client_whose_update_is_not_finite_sits_out_and_costs_no_partner(tmp_path, caplog, value):
    site = Site(tmp_path)
    futures = site.start(without=["c0"])
    futures["c0"] = background(site.client, "c0", update=lambda: np.array([0, 0, value, 0, 0]))
    until(lambda: "NaN or infinity" in caplog.text)
    site.time_out("JOIN", "c0")
    assert_mean(site, results(futures)["c0"], ["c1", "c2", "c3"])


def test_an_update_that_is_no_longer_finite_after_a_restart_is_declined(tmp_path, crash):
    site = Site(tmp_path)
    crash(site, "c0", Deal)
    futures = site.start()
    crashed(futures, "c0")
    futures["c0"] = background(site.client, "c0", update=lambda: np.full(5, np.nan))
    assert_mean(site, results(futures)["c0"], ["c2", "c3"])
    assert site.header().losses[0].reason is LossReason.DECLINED


def test_a_client_joins_a_released_model_again_only_if_allowed(tmp_path, crash, caplog):
    site = Site(tmp_path, rounds=3)
    crash(site, "m0", Release)
    crash(site, "m1", Release)
    futures = site.start()
    crashed(futures, "m0")
    crashed(futures, "m1")
    site.wait("RELEASE", "m0", "m1")
    site.operate(Operator.abandon, 1)
    assert results(futures)["c0"].mean is None
    # The ledger remembers the release, even if the client does not.
    (tmp_path / "c0/state.db").unlink()

    futures = site.start(2, without=["c0"], rejoin_released=True)
    futures["c0"] = background(site.client, "c0", 2, update=pytest.fail)
    until(lambda: "has seen a release" in caplog.text)
    site.time_out("JOIN", "c0")
    assert_mean(site, results(futures)["c0"], ["c1", "c2", "c3"])


def test_a_round_that_ended_before_any_release_bars_nobody(tmp_path, crash):
    site = Site(tmp_path, rounds=2)
    crash(site, "c0", Upload)
    futures = site.start()
    crashed(futures, "c0")
    site.operate(Operator.abandon, 1)
    results(futures)
    assert_mean(site, results(site.start(2))["c0"], site.clients)


def test_a_model_counts_as_released_in_a_new_task_too(tmp_path, caplog):
    site = Site(tmp_path)
    results(site.start())
    site.rewrite(name="again")
    site.operate(Operator.create)
    site.open()
    future = background(site.client, "c0", update=pytest.fail)
    until(lambda: future.done() or "has seen a release" in caplog.text)
    site.operate(Operator.abandon, 1)
    assert future.result(LONG).outcome is Outcome.ABANDONED


def test_a_party_that_holds_another_model_stops_before_it_speaks(tmp_path):
    site = Site(tmp_path)
    site.open()
    with pytest.raises(DppflError, match="but c0 holds 0101"):
        site.client("c0", model=b"\1" * 32, update=pytest.fail)
    with pytest.raises(DppflError, match="but hub holds 0101"):
        site.coordinator(model=b"\1" * 32)
    assert site.status().waiting_for == site.clients + site.members


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"update": lambda: np.zeros(4)}, r"flat array of 5 floats, not float64 of shape \(4,\)"),
        ({"update": lambda: np.zeros(5, complex)}, "not complex128"),
        ({"willingness": {"c9": 1}}, "no party called 'c9'"),
        ({"willingness": {"c0": 1}}, "c0 is not one"),
        ({"willingness": {"m0": 1}}, "m0 is not one"),
        ({"willingness": {"c1": 3}}, "must be 0, 1 or 2"),
        ({"update": lambda: (np.zeros(5), 11)}, "11 correct answers of 10"),
    ],
)
def test_a_mistake_in_the_callers_loop_is_named_before_joining(tmp_path, options, message):
    site = Site(tmp_path, protocol={"reputation_interval": 1, "validation_size": 10})
    site.open()
    with pytest.raises(InputError, match=message):
        site.client("c0", **options)
    assert "c0" in site.status().waiting_for


def test_willingness_and_validation_counts_reach_the_ledger(tmp_path):
    site = Site(tmp_path, protocol={"reputation_interval": 1, "validation_size": 10})
    futures = site.start(without=["c0"])
    futures["c0"] = background(
        site.client, "c0", update=lambda: (site.update("c0"), 9), willingness={"c3": 2}
    )
    results(futures)
    assert site.header().groups == ((0, 3), (1, 2))
    reputations = site.status().reputations
    assert reputations["c0"] > reputations["c1"] == reputations["c2"]


def test_the_coordinator_invites_a_sample_and_the_others_still_get_the_mean(tmp_path):
    site = Site(tmp_path, clients=5, protocol={"max_participants": 3})
    finished = results(site.start())
    invited = [site.clients[client] for client in site.header().invited]
    assert len(invited) == 3
    for name in site.clients:
        assert_mean(site, finished[name], invited)


def test_the_coordinators_timer_closes_a_phase_without_the_silent(tmp_path, caplog):
    site = Site(tmp_path)
    site.open()
    futures = site.start(without=["c3", "hub"])
    site.wait("JOIN", "c3")
    site.rewrite(join_timeout=0.1)
    futures["hub"] = background(site.coordinator)
    assert_mean(site, results(futures)["hub"], ["c0", "c1", "c2"])
    assert "JOIN closed without c3" in caplog.text


def test_a_release_without_its_quorum_outwaits_the_timer_and_says_for_whom(tmp_path, crash, caplog):
    site = Site(tmp_path, protocol={"profile": "summed"})
    crash(site, "m1", Release)
    futures = site.start(without=["hub"])
    site.open()
    for phase in ("JOIN", "DEAL", "UPLOAD", "VERIFY"):
        site.time_out(phase, "hub")
    crashed(futures, "m1")
    site.wait("RELEASE", "m1")
    site.rewrite(phase_timeout=0.1)
    futures["hub"] = background(site.coordinator)
    until(lambda: "has 2 of the 3 releases that it needs, and waits for m1" in caplog.text)
    assert f"`dppfl task abandon {site.file} --round 1 --folder " in site.status().advice
    futures["m1"] = background(site.member, "m1")
    assert_mean(site, results(futures)["hub"], site.clients)


def test_a_halted_task_waits_for_the_operator_who_may_resume_or_end_it(tmp_path):
    site = Site(tmp_path, protocol={"max_failed_rounds": 1}, rounds=5, join_timeout=0.01)
    assert site.coordinator().outcome is Outcome.FAILED
    assert (site.status().status, site.status().waiting_for) == (
        Status.HALTED_FAILED_ROUNDS,
        ["admin"],
    )
    future = background(site.coordinator, 2)
    site.operate(Operator.resume)
    assert future.result(LONG).outcome is Outcome.FAILED
    site.operate(Operator.end)
    with ClientRunner(site.file, tmp_path / "c0") as runner:
        assert list(runner.rounds()) == [1, 2]
        with pytest.raises(DppflError, match="ended before round 3"):
            runner.play(3, MODEL, pytest.fail)
        with pytest.raises(InputError, match="the ledger has 2 rounds"):
            next(runner.rounds(4))
    with MemberRunner(site.file, tmp_path / "m0") as runner:
        assert list(runner.rounds()) == [2]


def test_pruning_keeps_the_latest_vectors_and_every_aggregate(tmp_path):
    site = Site(tmp_path, rounds=2)
    for number in (1, 2):
        futures = site.start(number, without=["hub"], rejoin_released=True)
        results(futures | {"hub": background(site.coordinator, number, keep_rounds=1)})
    assert audit_embedded(tmp_path / "ledger.db").tasks[0].summed_again == [2]
    assert_mean(site, site.client("c0", 1, update=pytest.fail), site.clients)


def test_after_a_rebind_the_new_key_takes_part_and_the_old_one_is_refused(tmp_path):
    site = Site(tmp_path)
    (tmp_path / "old").mkdir()
    (tmp_path / "c0/key.pem").rename(tmp_path / "old/key.pem")
    for _ in range(2):
        site.operate(Operator.rebind, "c0", credential_of(make_key(tmp_path / "c0")))
    with pytest.raises(InputError, match="not on the task's roster"):
        ClientRunner(site.file, tmp_path / "old")
    assert_mean(site, results(site.start())["c0"], site.clients)


def test_a_message_that_comes_too_late_costs_the_attempt_and_not_the_party(tmp_path, caplog):
    site = Site(tmp_path)

    def slow():
        site.time_out("JOIN", "c0")
        return site.update("c0")

    futures = site.start(without=["c0"])
    futures["c0"] = background(site.client, "c0", update=slow)
    assert_mean(site, results(futures)["c0"], ["c1", "c2", "c3"])
    assert "too late for JOIN" in caplog.text


@pytest.mark.parametrize("has_committed", [False, True])
def test_a_submission_with_an_unknown_outcome_is_sent_again(tmp_path, has_committed):
    site = Site(tmp_path)
    sent = []

    class Flaky(EmbeddedLedger):
        def submit(self, transactions):
            sent.append(transactions)
            if len(sent) > 1 or has_committed:
                outcomes = super().submit(transactions)
            if len(sent) == 1:
                raise LedgerAway
            return outcomes

    def client():
        with ClientRunner(site.file, tmp_path / "c0") as runner:
            flaky = Flaky.open(tmp_path / "ledger.db", [make_key(tmp_path / "c0")])
            runner._link.ledger = PatientLedger(flaky, LONG)
            with closing(flaky):
                return runner.play(1, MODEL, lambda: site.update("c0"))

    futures = site.start(without=["c0"]) | {"c0": background(client)}
    assert_mean(site, results(futures)["c0"], site.clients)
    assert sent[0] == sent[1]
    assert isinstance(parse(sent[0][0].message), ClientJoin)


def test_patience_runs_out():
    class Away:
        def read(self, key):
            raise LedgerAway

    with pytest.raises(LedgerAway):
        PatientLedger(Away(), 0).read("key")

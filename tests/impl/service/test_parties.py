"""The runners over a service, with nothing changed but the task file's ledger."""

import shutil

import numpy as np
import pytest

from dppfl.deployment.member import MemberRunner
from dppfl.errors import DppflError, InputError
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.party.folder import make_key
from dppfl.service.access import Policy
from dppfl.service.server import Certificate
from tests.impl.deployment.commands import dppfl_json, error_of
from tests.impl.deployment.threads import LONG, Site, background, results, until
from tests.impl.service.serving import OPEN, make_certificate, metric, serving


def assert_averaged(site, futures):
    finished = results(futures)
    for name in (*site.clients, "hub"):
        assert np.array_equal(finished[name].mean, site.mean(site.clients))


def test_a_round_runs_over_tls_on_a_service_that_admits_only_its_parties(tmp_path):
    tls = Certificate(*make_certificate(tmp_path / "tls"))
    policy = Policy({credential_of(make_key(tmp_path / "admin"))}, ())
    with serving(tmp_path / "service", policy, tls) as url:
        site = Site(tmp_path, ledger=str(url), ledger_ca="tls/cert.pem")
        assert_averaged(site, site.start())
        assert "--folder" in error_of(1, "task", "inspect", site.file)
        status = dppfl_json("task", "inspect", site.file, "--folder", tmp_path / "c0")
    assert status["round"]["included"] == site.clients
    assert not (tmp_path / "ledger.db").exists()


def test_parties_wait_by_long_polling_and_ride_out_a_restart(tmp_path):
    with serving(tmp_path / "service") as url:
        site = Site(tmp_path, ledger=str(url))
        futures = site.start(without=["c0"])
        site.wait("JOIN", "c0")
        until(lambda: metric(url, "waiting") == len(futures))
    with serving(tmp_path / "service", port=url.port):
        assert_averaged(site, futures | {"c0": background(site.client, "c0")})


def test_the_coordinator_still_closes_a_phase_on_its_timer(tmp_path, url):
    site = Site(tmp_path, name="timer", ledger=str(url), join_timeout=0.2)
    assert site.coordinator().outcome == "FAILED"


def test_a_party_stops_when_the_ledger_goes_back(tmp_path):
    with serving(tmp_path / "service") as url:
        site = Site(tmp_path, ledger=str(url))
        shutil.copytree(tmp_path / "service", tmp_path / "older")
        site.open()
        member = background(site.member, "m0")
        until(lambda: metric(url, "waiting") == 1)
    with serving(tmp_path / "older", port=url.port), pytest.raises(DppflError, match="gone back"):
        member.result(LONG)


def test_a_party_gives_up_when_its_patience_ends(tmp_path):
    with serving(tmp_path / "service") as url:
        site = Site(tmp_path, ledger=str(url))
        member = MemberRunner(site.file, tmp_path / "m0", patience=0)
    with member, pytest.raises(DppflError, match=f"no answer from {url}"):
        member.play(1)


@pytest.mark.parametrize(
    ("ca", "error", "words"),
    [
        (None, DppflError, "not trusted.*ledger_ca"),
        ("other/cert.pem", DppflError, "not trusted"),
        ("tls/cert.pem", DppflError, "not trusted.*mismatch.*Put the name for which it was issued"),
        ("tls/key.pem", InputError, "no certificate in PEM"),
        ("absent.pem", InputError, "cannot read.*operator hands out"),
    ],
)
def test_a_certificate_that_is_not_trusted_stops_a_party(tmp_path, ca, error, words):
    make_certificate(tmp_path / "other")
    tls = Certificate(*make_certificate(tmp_path / "tls", address="127.0.0.2"))
    with serving(tmp_path / "service", tls=tls) as url, pytest.raises(error, match=words):
        Site(tmp_path, ledger=str(url), **({"ledger_ca": ca} if ca else {}))


def test_the_wrong_scheme_or_path_is_named(tmp_path, url):
    with pytest.raises(DppflError, match="does not speak TLS"):
        Site(tmp_path, ledger=str(url).replace("http", "https"))
    with pytest.raises(DppflError, match="Check the ledger's URL"):
        Site(tmp_path, ledger=f"{url}/v1")
    with (
        serving(tmp_path / "service", tls=Certificate(*make_certificate(tmp_path))) as secure,
        pytest.raises(DppflError, match="its URL is https"),
    ):
        Site(tmp_path, ledger=str(secure).replace("https", "http"))


@pytest.mark.parametrize("policy", [OPEN, Policy(set(), set())])
def test_a_party_of_a_service_on_the_wrong_folder_is_warned_against_recreating(tmp_path, policy):
    with serving(tmp_path / "ledger") as url:
        site = Site(tmp_path, ledger=str(url))
    with (
        serving(tmp_path / "ledgr", policy, port=url.port),
        pytest.raises(DppflError, match=r"wrong folder.*do not create the task again.*reveal"),
    ):
        MemberRunner(site.file, tmp_path / "m0")

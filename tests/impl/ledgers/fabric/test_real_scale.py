"""Many uploads, and large ones, on a network of their own with Fabric's default size limits."""

import re
import shutil
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dppfl.ledgers.fabric import LocalNetwork
from dppfl_spec import Outcome, Upload, UploadChunk, parse
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.ledgers.fabric.tasks import Scene, plain_mean

pytestmark = pytest.mark.fabric


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    require_fabric()
    folder = tmp_path_factory.mktemp("large")
    with LocalNetwork(folder) as network:
        yield network
    shutil.rmtree(folder)


class Stampede:
    """A ledger that holds uploads back until all of them can leave at the same moment."""

    def __init__(self, ledger):
        self.ledger, self.read = ledger, ledger.read
        self.sizes = []

    def submit(self, transactions):
        waiting = list(transactions)
        if not waiting or not isinstance(parse(waiting[0].message), Upload | UploadChunk):
            return self.ledger.submit(waiting)
        self.sizes.append(len(waiting))
        start = threading.Barrier(len(waiting))

        def upload(transaction):
            start.wait()
            return self.ledger.submit([transaction])[0]

        with ThreadPoolExecutor(len(waiting)) as pool:
            return list(pool.map(upload, waiting))


def peak_bytes(process):
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\s*(\d+) kB", status)[1])


def test_five_million_parameters_fit_and_a_peer_stays_under_2_gb(network, record_property):
    with network.ledger(12) as ledger:
        scene = Scene(ledger, ledger.credentials, clients=5, parameters=5_000_000)
        result = scene.play()
    assert result.round.included == (0, 1, 2, 3, 4)
    assert np.abs(result.mean - plain_mean(scene.config, result)).max() <= result.error_bound
    peaks = {name: peak_bytes(process) for name, process in network.processes.items()}
    record_property("peak_bytes", peaks)
    assert max(peaks["peer1"], peaks["peer2"]) < 2 * 10**9


def test_a_hundred_uploads_at_once_cause_no_conflict(network, record_property):
    with network.ledger(107) as ledger:
        stampede = Stampede(ledger)
        scene = Scene(stampede, ledger.credentials, clients=100, parameters=20_000)
        result = scene.play()
        outcomes = ledger.outcomes
    record_property("outcomes", dict(outcomes))
    assert stampede.sizes == [100, 100]
    assert outcomes == Counter(VALID=outcomes.total())
    assert (result.round.outcome, len(result.round.included)) == (Outcome.APPLIED, 100)
    assert np.abs(result.mean - plain_mean(scene.config, result)).max() <= result.error_bound

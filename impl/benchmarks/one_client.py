"""One client joins, deals and uploads to the embedded ledger. The argument is its parameters."""

import json
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.protocol.interface import Contribution
from dppfl.simulation.bench import in_threes
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites import select_backend
from dppfl_spec import Config, Phase


def main() -> None:
    config = Config.create(clients=3, parameters=int(sys.argv[1]), max_attempts=1)
    # Held throughout, as a trainer would hold it.
    own = Contribution(np.random.default_rng().standard_normal(config.parameters, np.float32))
    # Its partners leave before uploading, so the round ends with this client's part done.
    leaves = {1: Phase.UPLOAD, 2: Phase.UPLOAD}
    plan = RoundPlan(1, config.initial_model_digest, lambda _: own, None, in_threes(3), leaves)
    keys = [Ed25519PrivateKey.generate() for _ in config.parties]
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(EmbeddedLedger.open(Path(folder, "ledger.sqlite"), keys, create=True)) as ledger,
    ):
        credentials = [credential_of(key) for key in keys]
        result = Simulation(ledger, config, credentials, select_backend("cpu")).run_round(plan)
    print(json.dumps({"uploaded_bytes": result.bytes_sent[Phase.UPLOAD]}))


if __name__ == "__main__":
    main()

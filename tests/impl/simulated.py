"""A small task on the implementation."""

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.protocol.interface import Contribution
from dppfl.simulation.plan import RoundPlan
from dppfl.simulation.scheduler import Simulation
from dppfl.suites.cpu import CpuBackend

KEYS = [Ed25519PrivateKey.from_private_bytes(bytes([party]) * 32) for party in range(32)]


def simulate(ledger, config):
    credentials = [credential_of(KEYS[party]) for party in config.parties]
    return Simulation(ledger, config, credentials, CpuBackend())


def plan_for(config, number=1, **script):
    def contribute(client):
        update = np.random.default_rng([number, client]).normal(0, 5, config.parameters)
        return Contribution(update, correct=client * number % 11)

    return RoundPlan(number, bytes(32), contribute, **script)

"""A task that is played by hand, one message at a time, on any ledger."""

import secrets

from dppfl.ledgers.sending import Sender
from dppfl.simulation.scheduler import Simulation
from dppfl.suites.cpu import CpuBackend
from dppfl_spec import ClientJoin, Config, Phase, Refusal, Transaction, serialize
from tests.impl.simulated import plan_for

BASE_POINT = bytes([9]) + bytes(31)


class Scene:
    """`credentials` are by party. Any beyond the roster belong to strangers."""

    def __init__(self, ledger, credentials, clients=4, parameters=5, **settings):
        # Tasks share a channel, so each needs an id of its own. No result depends on it.
        name = secrets.token_hex(8)
        self.config = Config.create(name=name, clients=clients, parameters=parameters, **settings)
        self.task = self.config.task_id
        self.ledger, self.credentials = ledger, credentials
        roster = credentials[: len(self.config.parties)]
        self.simulation = Simulation(ledger, self.config, roster, CpuBackend())
        self.view = self.simulation.view

    def play(self, number=1, **script):
        return self.simulation.run_round(plan_for(self.config, number, **script))

    def open_round(self):
        opening = plan_for(self.config).opening(self.config)
        Sender(self.ledger, self.credentials[self.config.coordinator], self.config).send(opening)
        return self

    def join(self, key=BASE_POINT):
        return ClientJoin(task=self.task, round=1, attempt=1, key=key, willingness=())

    def joined(self, party):
        return self.ledger.read(self.view.keys.submission(1, 1, Phase.JOIN, party))

    def transaction(self, party, message, payload=b""):
        return Transaction(self.credentials[party], serialize(message), payload)

    def send(self, party, message, payload=b""):
        """The receipt, or the refusal's code."""
        (outcome,) = self.ledger.submit([self.transaction(party, message, payload)])
        return outcome.code if isinstance(outcome, Refusal) else outcome


def plain_mean(config, result, number=1):
    """What the included clients' updates average to, in floating point."""
    updates = [plan_for(config, number).contribute(c).update for c in result.round.included]
    return sum(update.clip(-8, 8) for update in updates) / len(updates)

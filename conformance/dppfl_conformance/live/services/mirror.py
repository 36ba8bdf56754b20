"""A task that the reference plays first, and that is then copied to the service."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl_conformance.comparison.differences import brief
from dppfl_conformance.live.services.service import Service
from dppfl_conformance.live.task import Task
from dppfl_conformance.live.violations import require
from dppfl_spec import Phase, Profile, Receipt, Transaction
from dppfl_spec.v1.wire import WIRE_FORM


class Mirror:
    def __init__(self, service: Service, label: str, profile: Profile) -> None:
        self.service, self.task = service, Task(label, profile, max_failed_rounds=1)
        self.keys = self.task.ledger.keys
        self.operator = self.task.keys[self.task.config.operator]
        self._signers = dict(zip(self.task.credentials, self.task.keys, strict=True))
        self._copied = 0

    def signer(self, transaction: Transaction) -> Ed25519PrivateKey:
        return self._signers[transaction.credential]

    def play_round(self, until: Phase = Phase.DONE) -> None:
        self.task.open_round()
        self.task.play_until(until)
        self.catch_up()

    def catch_up(self) -> None:
        """Send what the service has not been sent."""
        for transaction in self.task.ledger.history[self._copied :]:
            self.send(transaction)
            self._copied += 1

    def send(self, transaction: Transaction) -> Receipt:
        message = transaction.message
        outcome = self.service.submit(self.signer(transaction), message, transaction.payload)
        expected = f"a receipt for {type(WIRE_FORM.parse(message)).__name__}"
        require(isinstance(outcome, Receipt), expected, f"error {str(outcome)[:80]}")
        assert isinstance(outcome, Receipt)
        return outcome

    def compare_state(self, *rules: str, without: str | None = None) -> None:
        """Each key that the reference has, but for those that start with `without`."""
        for key, value in self.task.ledger.values.items():
            if without is None or not key.startswith(without):
                given = self.service.read(key).body
                actual = brief(given.hex() or None)
                require(given == value, f"{brief(value.hex())} at {key}", actual, *rules)

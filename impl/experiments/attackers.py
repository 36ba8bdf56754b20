"""Attackers between the simulated clients and a real embedded ledger, which judges them."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from numpy.typing import NDArray

from dppfl.ledgers.embedded.blocks import credential_of, sign
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.runs.seeding import generator
from dppfl_spec import (
    MODULUS,
    ClientJoin,
    Config,
    Message,
    Receipt,
    Refusal,
    Transaction,
    Upload,
    UploadChunk,
    chunk_digest,
    parse,
    parse_elements,
    serialize,
)

NOISE = 0.3
"""The standard deviation of what every kind of attacker adds to each value of an update."""


def noise(round: int, node: int, length: int) -> NDArray[np.float32]:
    return NOISE * generator(0, "attack", round, node).standard_normal(length, np.float32)


class Wire:
    """A ledger as the clients see it. Subclasses meddle with the first `targets` clients."""

    def __init__(
        self, ledger: EmbeddedLedger, config: Config, credentials: Sequence[bytes], targets: int
    ) -> None:
        self._ledger = ledger
        self._config = config
        self._targets = {credentials[client]: client for client in range(targets)}
        self._forged_digests: dict[bytes, bytes] = {}
        self.verdicts: Counter[str] = Counter()
        """How often the ledger answered an attacker with each refusal, or with ACCEPTED."""

    def submit(self, transactions: Iterable[Transaction]) -> list[Receipt | Refusal]:
        """Gives outcomes only for the transactions that were let through."""
        return self._ledger.submit([each for each in transactions if self._lets_through(each)])

    def read(self, key: str) -> bytes | None:
        return self._ledger.read(key)

    def close(self) -> None:
        self._ledger.close()

    def _lets_through(self, transaction: Transaction) -> bool:
        client = self._targets.get(transaction.credential)
        return client is None or self._meddle(client, transaction, parse(transaction.message))

    def _meddle(self, client: int, transaction: Transaction, message: Message) -> bool:
        return True

    def _forge(self, client: int, transaction: Transaction, message: Message) -> Transaction:
        """Add noise under the mask, which needs no secret, and make the digests match."""
        config, payload = self._config, transaction.payload
        if isinstance(message, UploadChunk):
            reals = noise(message.round, client, config.parameters)[config.chunk(message.index)]
            added = np.rint(reals * 2.0**config.fraction_bits).astype(np.int64)
            payload = ((parse_elements(payload) + added) % MODULUS).astype("<u4").tobytes()
            digest = self._forged_digests[message.digest] = chunk_digest(payload)
            message = message.model_copy(update={"digest": digest})
        elif isinstance(message, Upload):
            manifest = tuple(map(self._forged_digests.pop, message.manifest))
            message = message.model_copy(update={"manifest": manifest})
        return Transaction(transaction.credential, serialize(message), payload)

    def _try(self, transaction: Transaction, signature: bytes) -> None:
        try:
            self._ledger.commit([self._ledger.endorse(transaction, signature)])
        except Refusal as refusal:
            self.verdicts[refusal.code] += 1
        else:
            self.verdicts["ACCEPTED"] += 1


class Outsiders(Wire):
    """Each shadows a client, and sends a join and a noisy upload ahead of it: first under a key
    of its own, and then in the client's name."""

    def _meddle(self, client: int, transaction: Transaction, message: Message) -> bool:
        if isinstance(message, ClientJoin | UploadChunk | Upload):
            key, forged = Ed25519PrivateKey.generate(), self._forge(client, transaction, message)
            signature = sign(key, forged.message)
            self._try(Transaction(credential_of(key), forged.message, forged.payload), signature)
            self._try(forged, signature)
        return True


class Tamperers(Wire):
    """Each sits on a client's line, and never lets a true upload through. It has the client's
    signature, but not its key."""

    def _meddle(self, client: int, transaction: Transaction, message: Message) -> bool:
        if not isinstance(message, UploadChunk | Upload):
            return True
        forged, signature = (
            self._forge(client, transaction, message),
            self._ledger.sign(transaction),
        )
        if isinstance(message, UploadChunk):
            self._try(
                Transaction(forged.credential, transaction.message, forged.payload), signature
            )
        self._try(forged, signature)
        return False


class UncheckedTamperers(Wire):
    """The same with the signature check out of the way: each forgery gets a valid signature."""

    def _meddle(self, client: int, transaction: Transaction, message: Message) -> bool:
        if not isinstance(message, UploadChunk | Upload):
            return True
        forged = self._forge(client, transaction, message)
        self._try(forged, self._ledger.sign(forged))
        return False

"""What can go wrong between a party and its peer."""

from dppfl.errors import DppflError
from dppfl.ledgers.interface import LedgerAway


class FabricError(DppflError):
    """Fabric turned a request down. The message holds Fabric's own words."""


class Unavailable(FabricError, LedgerAway):
    """The peer, the orderer or the chaincode did not answer in time."""


class MissingHistory(FabricError):
    """The peer joined its channel from a snapshot, and never had the blocks before it."""


class ChaincodeError(FabricError):
    """The chaincode ran, and answered with an error status."""

    def __init__(self, status: int, message: str, payload: bytes = b"") -> None:
        super().__init__(f"the chaincode answered {status}: {message}")
        self.status = status
        self.message = message
        self.payload = payload

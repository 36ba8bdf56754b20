"""The one contract that runs on the embedded ledger and as chaincode."""

from dppfl.protocol.v1.contract.dispatch import execute

__all__ = ["execute"]

"""The contract on Hyperledger Fabric: a ledger for parties, and a network to try it on."""

from dppfl.fabric.errors import FabricError, Unavailable
from dppfl.fabric.ledger import FabricLedger
from dppfl.fabric.local.network import LocalNetwork, open_ledger

__all__ = ["FabricError", "FabricLedger", "LocalNetwork", "Unavailable", "open_ledger"]

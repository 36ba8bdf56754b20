"""The contract on Hyperledger Fabric: a ledger for parties, and a network to try it on."""

import os

# gRPC reads this as it loads. It would print a line for each failed try, which our errors quote.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from dppfl.ledgers.fabric.errors import FabricError, Unavailable
from dppfl.ledgers.fabric.ledger import FabricLedger
from dppfl.ledgers.fabric.local.network import LocalNetwork, open_ledger

__all__ = ["FabricError", "FabricLedger", "LocalNetwork", "Unavailable", "open_ledger"]

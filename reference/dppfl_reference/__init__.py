"""DPPFL's client, committee member and ledger contract, as plain state machines on the spec."""

from dppfl_reference.v1.client import ClientInput, client_step
from dppfl_reference.v1.contract.state import TaskState
from dppfl_reference.v1.contract.transactions import Contract
from dppfl_reference.v1.member import member_step
from dppfl_reference.v1.party import Board, Party
from dppfl_reference.v1.whole_round import Sent, run_round

__all__ = [
    "Board",
    "ClientInput",
    "Contract",
    "Party",
    "Sent",
    "TaskState",
    "client_step",
    "member_step",
    "run_round",
]

"""Protocol 1's entry in the table of versions."""

from dppfl.protocol.interface import Version
from dppfl.protocol.v1.client import Client
from dppfl.protocol.v1.contract.dispatch import execute
from dppfl.protocol.v1.member import Member
from dppfl.protocol.v1.view import View
from dppfl_spec import Advance, Close, Config, Create, Message, Phase, Round, Sum, serialize


def _closing(config: Config, round: Round) -> list[Message]:
    task, number, step = round.task, round.number, round.step
    chunks = range(config.chunk_count if round.phase is Phase.RELEASE else 0)
    return [
        Close(task=task, round=number, step=step),
        *(Sum(task=task, round=number, step=step, index=index) for index in chunks),
        Advance(task=task, round=number, step=step),
    ]


VERSION = Version(Config, Create, serialize, execute, View, Client, Member, _closing)

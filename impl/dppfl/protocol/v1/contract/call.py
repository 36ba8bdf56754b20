"""One transaction's reads and its pending writes."""

from dataclasses import dataclass, field

from dppfl.protocol.v1.view import View
from dppfl_spec import Record, Round, Task


@dataclass
class Call:
    view: View
    sender: int
    writes: dict[str, bytes] = field(default_factory=dict)
    """Held back until every check has passed."""
    changes: list[bytes] = field(default_factory=list)
    """The records that the receipt covers."""

    def publish(self, key: str, record: Record) -> None:
        self.writes[key] = record.to_bytes()
        self.changes.append(self.writes[key])

    def publish_task(self, task: Task) -> None:
        self.publish(self.view.keys.task, task)

    def publish_round(self, round: Round) -> None:
        self.publish(self.view.keys.round(round.number), round)

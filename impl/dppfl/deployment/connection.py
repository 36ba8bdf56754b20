"""From a task file to its ledger, as one party or as an onlooker."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from dppfl.deployment.taskfile import (
    config_of,
    credentials_of,
    normal_name,
    read_credential,
    read_task_file,
)
from dppfl.deployment.waiting import PatientLedger, log
from dppfl.errors import DppflError, InputError, require_extra
from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.ledgers.interface import Ledger
from dppfl.party.folder import read_key
from dppfl.protocol.v1.view import View
from dppfl_spec import Create, Rebind, Refusal, Role, parse

_NAMES_SHOWN = 10
_Kind = TypeVar("_Kind", Create, Rebind)


def connect_fabric(connection: Path, patience: float = 0) -> tuple[Ledger, bytes]:
    """The ledger behind a connection file, and the credential of the one identity in it."""
    require_extra("fabric")
    from dppfl.ledgers.fabric import FabricLedger, Unavailable

    ledger = FabricLedger.connect(connection)
    if len(ledger.credentials) != 1:
        ledger.close()
        raise InputError(f"{connection} must name one identity, the party's own")
    return PatientLedger(ledger, Unavailable, patience), ledger.credentials[0]


def _accepted(view: View, like: _Kind) -> _Kind:
    """The message that fills the same slot."""
    message = parse(view.read(view.keys.slot(like, view.config.operator)) or b"")
    assert isinstance(message, type(like))
    return message


def _first_roster(view: View) -> tuple[bytes, ...]:
    return _accepted(view, Create(config=view.config, credentials=())).credentials


def _rebinds(view: View) -> Iterator[Rebind]:
    for serial in range(view.task().rebinds):
        like = Rebind(task=view.task_id, serial=serial, party=0, credential=bytes(32))
        yield _accepted(view, like)


class Link:
    """A party signs with its folder's key, or on Fabric as its connection file's identity."""

    def __init__(
        self,
        task_file: Path,
        folder: Path | None,
        connection: Path | None,
        *,
        patience: float = 0,
        create: bool = False,
    ) -> None:
        self.path = task_file
        self.task = read_task_file(task_file)
        self.config = config_of(self.task, task_file)
        self.names = [party.name for party in self.task.roster]
        self.ledger: Ledger
        if self.task.ledger == "fabric":
            if connection is None:
                raise InputError(f"{task_file} runs on Fabric: give the party's connection file")
            self.ledger, self.credential = connect_fabric(connection, patience)
            return
        if connection is not None:
            raise InputError(f"{task_file} runs on the embedded ledger, which needs no connection")
        keys = [] if folder is None else [read_key(folder)]
        self.credential = credential_of(keys[0]) if keys else b""
        file = task_file.parent / self.task.ledger_file
        if not create and not file.exists():
            raise InputError(f"there is no ledger at {file}: `dppfl task create` makes it")
        # Its kernels take a second to load, which a wrong task file should not wait for.
        from dppfl.ledgers.embedded.ledger import EmbeddedLedger

        self.ledger = EmbeddedLedger.open(file, keys, create=create)

    def view(self) -> View:
        try:
            view = View(self.ledger.read, self.config.task_id)
        except Refusal:
            raise InputError(
                f"the ledger has no task like {self.path}: either the operator has not run "
                "`dppfl task create`, or this file's settings differ from the operator's"
            ) from None
        # The id does not cover the roster, so anybody could have created these settings first.
        # Today's operator proves nothing, since an impostor can rebind the role to the real one.
        operator = self.task.operator
        if _first_roster(view)[self.config.operator] != read_credential(operator, self.path):
            raise DppflError(
                f"the task on the ledger was not created with the credential of {operator.name} "
                f"in {self.path}: take no part in it, and ask the operator"
            )
        return view

    def check_roster(self, view: View) -> None:
        """Each credential in the file must be its party's, or have been until a rebind."""
        expected = credentials_of(self.task, self.path)
        held = [[credential] for credential in _first_roster(view)]
        for rebind in _rebinds(view):
            held[rebind.party].append(rebind.credential)
        parties = self.config.parties
        if strangers := [party for party in parties if expected[party] not in held[party]]:
            raise DppflError(
                f"the ledger's roster differs from {self.path} for {self.listed(strangers)}: "
                "take no part until the operator has mended the one or the other"
            )
        if rebound := [party for party in parties if expected[party] != held[party][-1]]:
            log.warning("the operator has replaced the credential of %s", self.listed(rebound))

    def index_as(self, view: View, role: Role) -> int:
        """The party's index. The ledger's roster decides, since the operator may have rebound."""
        if not self.credential:
            raise InputError(f"give the {role}'s folder, which holds its key")
        index = view.party(self.credential)
        if index is None:
            raise InputError(f"the credential {self.credential.hex()} is not on the task's roster")
        if (actual := self.config.role(index)) is not role:
            raise InputError(f"{self.names[index]} has the role {actual}, not {role}")
        return index

    def index_of(self, name: str) -> int:
        if normal_name(name) not in self.names:
            raise InputError(f"{self.path} has no party called {name!r}")
        return self.names.index(normal_name(name))

    def listed(self, parties: Iterable[int]) -> str:
        names = [self.names[party] for party in parties]
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        return ", ".join(names[:_NAMES_SHOWN]) + more

    def close(self) -> None:
        self.ledger.close()

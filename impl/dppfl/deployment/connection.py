"""From a task file to its ledger, as one party or as an onlooker."""

import shlex
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from dppfl.deployment import taskfile
from dppfl.deployment.waiting import PatientLedger
from dppfl.errors import DppflError, InputError
from dppfl.ledgers import open_ledger
from dppfl.ledgers.interface import REPLAY_RISK, Address
from dppfl.ledgers.sending import Sender
from dppfl.party.folder import read_key
from dppfl.party.step import log
from dppfl.protocol.interface import TaskView
from dppfl.protocol.versions import view_of
from dppfl_spec import Refusal, Role

_NAMES_SHOWN = 10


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
        self._own_flag = ["--folder", str(folder)] if folder else []
        if connection is not None:
            self._own_flag = ["--connection", str(connection)]
        self.task = taskfile.read_task_file(task_file)
        self.config = taskfile.config_of(self.task, task_file)
        self.names = [party.name for party in self.task.roster]
        file = task_file.parent / self.task.ledger_file
        ca = None if self.task.ledger_ca is None else task_file.parent / self.task.ledger_ca
        self.address = address = Address(self.task.ledger, file, connection, patience, ca)
        signers = [] if folder is None else [partial(read_key, folder)]
        self.opened = ExitStack()
        opened = self.opened.enter_context(open_ledger(address, signers, create=create))
        self.ledger = PatientLedger(opened.ledger, patience)
        self.credential = opened.credentials[0] if opened.credentials else b""
        self._prune, self.require_same_ledger = opened.prune, opened.require_same
        self.wait = opened.wait
        self.sender = Sender(self.ledger, self.credential, self.config)

    def prune(self, keep_rounds: int) -> None:
        self.ledger.insist(partial(self._prune, self.config.task_id, keep_rounds))

    def view(self) -> TaskView:
        try:
            view = view_of(self.ledger.read, self.config.task_id)
        except Refusal:
            raise InputError(
                f"the ledger has no task like {self.path}: either the operator has not run "
                "`dppfl task create`, or this file's settings differ from the operator's. If the "
                "task was there before, this is another ledger, such as a service started on the "
                f"wrong folder: do not create the task again, since {REPLAY_RISK}"
            ) from None
        # A ledger that swapped in a lower threshold, say, could open this party's update.
        if view.config != self.config:
            raise DppflError(
                f"the ledger's settings for this task are not those of {self.path}, from which "
                "its id follows: the ledger is damaged or dishonest, so take no part in it"
            )
        # The id does not cover the roster, so anybody could have created these settings first.
        # Today's operator proves nothing, since an impostor can rebind the role to the real one.
        operator, creator = self.task.operator, view.credentials_held()[view.config.operator][0]
        if creator != taskfile.read_credential(operator, self.path):
            raise DppflError(
                f"the task on the ledger was not created with the credential of {operator.name} "
                f"in {self.path}: take no part in it, and ask the operator"
            )
        return view

    def check_roster(self, view: TaskView) -> None:
        """Each credential in the file must be its party's, or have been until a rebind."""
        expected, held = taskfile.credentials_of(self.task, self.path), view.credentials_held()
        parties = self.config.parties
        if strangers := [party for party in parties if expected[party] not in held[party]]:
            raise DppflError(
                f"the ledger's roster differs from {self.path} for {self.listed(strangers)}: "
                "take no part until the operator has mended the one or the other"
            )
        if rebound := [party for party in parties if expected[party] != held[party][-1]]:
            log.warning("the operator has replaced the credential of %s", self.listed(rebound))

    def index_as(self, view: TaskView, role: Role) -> int:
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
        if taskfile.normal_name(name) not in self.names:
            raise InputError(f"{self.path} has no party called {name!r}")
        return self.names.index(taskfile.normal_name(name))

    def listed(self, parties: Iterable[int]) -> str:
        names = [self.names[party] for party in parties]
        more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
        return ", ".join(names[:_NAMES_SHOWN]) + more

    def command(self, action: str, *flags: str, as_self: bool = True) -> str:
        """A `dppfl task` command to suggest, for this party or else for the operator."""
        theirs = ["--folder", "OPERATOR-FOLDER"]
        if self.address.connection is not None:
            theirs = ["--connection", "OPERATOR-CONNECTION"]
        who = self._own_flag if as_self else theirs
        return f"`{shlex.join(['dppfl', 'task', action, str(self.path), *flags, *who])}`"

    def close(self) -> None:
        self.opened.close()

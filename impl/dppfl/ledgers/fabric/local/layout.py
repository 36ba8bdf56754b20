"""Where a local network keeps its files, and which ports it listens on."""

import json
import random
import socket
from dataclasses import asdict, dataclass
from pathlib import Path

from dppfl.errors import InputError

VERSION = 1
HOST = "127.0.0.1"
CHANNEL = CHAINCODE = "dppfl"
PEERS = {"peer1": "Org1", "peer2": "Org2"}
COMPONENTS = ("chaincode", "orderer", *PEERS)


@dataclass(frozen=True)
class Ports:
    peer1: int
    peer2: int
    orderer: int
    admin: int
    chaincode: int

    @classmethod
    def starting_at(cls, first: int) -> "Ports":
        if not 1024 <= first <= 65531:
            raise InputError(f"the first port must be from 1024 to 65531, not {first}")
        return cls(*range(first, first + 5))

    @classmethod
    def free(cls) -> "Ports":
        # Below the range that outgoing connections draw from, so they are still free next time.
        for first in random.SystemRandom().sample(range(12_000, 32_000, 5), 200):
            if all(is_free(port) for port in range(first, first + 5)):
                return cls.starting_at(first)
        raise InputError("found no five free ports in a row between 12000 and 32000")

    def of(self, component: str) -> list[int]:
        return [self.orderer, self.admin] if component == "orderer" else [getattr(self, component)]

    def address(self, name: str) -> str:
        return f"{HOST}:{getattr(self, name)}"


def is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True


class Layout:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.record = self.folder / "network.json"
        self.run = self.folder / "dppfl-run"
        self.logs = self.folder / "logs"
        self.crypto = self.folder / "crypto"
        self.settings = self.folder / "settings"
        self.data = self.folder / "data"
        self.identities = self.folder / "identities"
        self.genesis = self.settings / "genesis.block"
        self.package = self.settings / "chaincode.tar.gz"

    def organisation(self, name: str) -> Path:
        kind = "orderer" if name == "Orderer" else "peer"
        return self.crypto / f"{kind}Organizations" / name.lower()

    def node(self, organisation: str, host: str) -> Path:
        kind = "orderers" if organisation == "Orderer" else "peers"
        return self.organisation(organisation) / kind / f"{host}.{organisation.lower()}"

    def admin(self, organisation: str) -> Path:
        return self.organisation(organisation) / "users" / f"Admin@{organisation.lower()}"

    def tls_ca(self, organisation: str) -> Path:
        return self.admin(organisation) / "tls" / "ca.crt"

    def read_ports(self) -> Ports:
        try:
            record = json.loads(self.record.read_text(encoding="utf-8-sig"))
            version = record["version"]
            if version <= VERSION:
                return Ports(**{name: int(port) for name, port in record["ports"].items()})
        except FileNotFoundError:
            raise InputError(
                f"{self.folder} holds no network: make one with dppfl fabric up"
            ) from None
        except (ValueError, KeyError, TypeError, AttributeError):
            raise InputError(f"{self.record} is damaged") from None
        raise InputError(f"{self.record} has version {version}, which needs a newer dppfl")

    def write_ports(self, ports: Ports) -> None:
        draft = self.run / self.record.name
        draft.write_text(json.dumps({"version": VERSION, "ports": asdict(ports)}), encoding="utf-8")
        draft.replace(self.record)

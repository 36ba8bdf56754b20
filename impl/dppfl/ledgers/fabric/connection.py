"""The connection file: which peer a party talks to, and as whom."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from dppfl.errors import InputError
from dppfl.ledgers.fabric.identity import Identity

VERSION = 1
MAX_FILE_BYTES = 16 * 2**20


def check_address(address: str) -> str:
    match = re.fullmatch(r"(\[[0-9A-Fa-f:.]+\]|[\w.-]+):([0-9]{1,5})", address)
    if not match or not 0 < int(match[2]) < 2**16:
        raise InputError(f"{address!r} is not HOST:PORT, such as peer0.example.com:7051")
    return address


def _beside_the_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL")
    # Path.expanduser would raise for a user who does not exist.
    return Path(info.context or "", os.path.expanduser(str(path).strip()))  # noqa: PTH111


_Path = Annotated[Path, AfterValidator(_beside_the_file)]
_Name = Annotated[str, Field(min_length=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


class IdentityEntry(_Table):
    msp_id: _Name
    folder: _Path


class Connection(_Table):
    """Relative paths start at the file's own folder."""

    version: Annotated[int, Field(ge=1, strict=True)] = VERSION
    peer: Annotated[str, AfterValidator(check_address)]
    tls_ca: _Path
    channel: _Name
    chaincode: _Name = "dppfl"
    server_name: _Name | None = None
    tls_certificate: _Path | None = None
    tls_key: _Path | None = None
    patience: Annotated[float, Field(gt=0, le=86_400, strict=True)] = 60.0
    identities: tuple[IdentityEntry, ...] = ()

    @model_validator(mode="after")
    def _mutual_tls_needs_both_halves(self) -> Self:
        if (self.tls_certificate is None) != (self.tls_key is None):
            raise ValueError("give both tls_certificate and tls_key, or neither")
        return self

    @classmethod
    def read(cls, path: Path) -> "Connection":
        try:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not a connection file in UTF-8 TOML: {error}") from None
        version = table.get("version")
        if isinstance(version, int) and version > VERSION:
            raise InputError(f"{path} has version {version}, which needs a newer dppfl")
        try:
            connection = cls.model_validate(table, context=path.absolute().parent)
        except ValidationError as error:
            raise InputError(f"{path}: {_describe(error)}") from None
        if not connection.identities:
            raise InputError(f"{path} names no identity: add [[identities]] with msp_id and folder")
        return connection

    def load_identities(self) -> list[Identity]:
        return [Identity.load(entry.msp_id, entry.folder) for entry in self.identities]


def _describe(error: ValidationError) -> str:
    wording = {"extra_forbidden": "unknown key", "missing": "missing"}
    problems = []
    for problem in error.errors():
        place = ".".join(str(part) for part in problem["loc"])
        text = wording.get(problem["type"], problem["msg"].removeprefix("Value error, "))
        problems.append(f"{place}: {text}" if place else text)
    return "; ".join(problems)

"""Willingness that a user supplies: {"client": {"other client": level}}."""

import json
from collections.abc import Mapping
from numbers import Integral
from pathlib import Path
from typing import TypeAlias

from dppfl.errors import InputError

Willingness: TypeAlias = Mapping[int, Mapping[int, int]]

MAX_FILE_BYTES = 64 * 2**20
_EXAMPLE = 'such as {"0": {"1": 2}}'


def read_willingness(path: Path, clients: int) -> Willingness:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB")
        rows = json.loads(content, object_pairs_hook=_by_client)
        return check_willingness(rows, clients)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path} is nested too deeply for willingness, {_EXAMPLE}") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path} is not JSON {_EXAMPLE}: {error}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def check_willingness(rows: object, clients: int) -> Willingness:
    """The rows in order and without zeros, so that equal wishes are equal values."""
    if not (isinstance(rows, Mapping) and all(isinstance(row, Mapping) for row in rows.values())):
        raise InputError(f"willingness must map each client to its levels for others, {_EXAMPLE}")
    for client, row in rows.items():
        for named in (client, *row):
            if not (isinstance(named, Integral) and 0 <= int(named) < clients):
                raise InputError(f"willingness names {named!r}, but clients are 0 to {clients - 1}")
        if client in row:
            raise InputError(f"client {client} states a willingness towards itself")
        for other, level in row.items():
            if isinstance(level, bool) or level not in (0, 1, 2):
                raise InputError(
                    f"client {client}'s willingness towards {other} is {level!r:.40}, "
                    "but must be the number 0, 1 or 2"
                )
    return {
        int(client): {int(other): int(level) for other, level in sorted(row.items()) if level}
        for client, row in sorted(rows.items())
        if any(row.values())
    }


def _by_client(pairs: list[tuple[str, object]]) -> dict[int, object]:
    row: dict[int, object] = {}
    for key, value in pairs:
        if not key.strip().isdecimal():
            raise InputError(f"the key {key!r:.40} is not a client's number, {_EXAMPLE}")
        if int(key) in row:
            raise InputError(f"client {int(key)} is named twice in one object")
        row[int(key)] = value
    return row

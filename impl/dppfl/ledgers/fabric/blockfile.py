"""A file of a channel's blocks, so that an audit needs no network.

It holds the magic line, the version, and then records that each start with their length: the
chaincode's name, and every block from the first as Fabric serialises it. Numbers are LE32.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

from fabric_protos.common import common_pb2
from google.protobuf.message import DecodeError

from dppfl.errors import InputError

MAGIC = b"dppfl fabric blocks\n"
VERSION = 1
# No peer will send a larger one.
MAX_BLOCK_BYTES = 100 * 2**20


def _u32(number: int) -> bytes:
    return number.to_bytes(4, "little")


def header(chaincode: str) -> bytes:
    return MAGIC + _u32(VERSION) + record(chaincode.encode())


def record(content: bytes) -> bytes:
    return _u32(len(content)) + content


class BlockFile:
    """Indexes the whole blocks of an open file. `end` is where they stop."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        file.seek(0)
        if file.read(len(MAGIC)) != MAGIC:
            raise InputError(f"{file.name} is not a file of Fabric blocks")
        if (version := int.from_bytes(file.read(4), "little")) > VERSION:
            raise InputError(f"{file.name} has version {version}, which needs a newer dppfl")
        self.end = file.tell()
        self._spans: list[tuple[int, int]] = []
        while (length := int.from_bytes(file.read(4), "little")) and length <= MAX_BLOCK_BYTES:
            if self.end + 4 + length > self.size:
                break
            self._spans.append((self.end + 4, length))
            self.end = file.seek(self.end + 4 + length)
        self.why_it_ends = (
            f"it claims more than {MAX_BLOCK_BYTES >> 20} MiB"
            if length > MAX_BLOCK_BYTES
            else "it is cut short"
        )
        if not self._spans:
            raise InputError(f"{file.name} is cut short before its first block")
        self.chaincode = self[0].decode(errors="replace")
        del self._spans[0]

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, number: int) -> bytes:
        offset, length = self._spans[number]
        self._file.seek(offset)
        return self._file.read(length)


def append_blocks(path: Path, chaincode: str, fetch: Callable[[int], Iterator[bytes]]) -> int:
    """Add what `fetch(first)` has beyond the file's last whole block, and count them all."""
    with path.open("a+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        start = header(chaincode)
        if len(found := file.read(len(start))) < len(start) and start.startswith(found):
            file.write(start[len(found) :])
        stored = BlockFile(file)
        count = len(stored)
        blocks = fetch(max(count - 1, 0))
        if count and not _same_block(stored[count - 1], next(blocks, b"")):
            raise InputError(f"{path} holds blocks that this peer's channel does not")
        if stored.chaincode != chaincode:
            raise InputError(f"{path} was exported for the chaincode {stored.chaincode!r}")
        # An export that was killed, or filled the disk, leaves part of a block.
        file.truncate(stored.end)
        for block in blocks:
            file.write(record(block))
            count += 1
        file.flush()
        os.fsync(file.fileno())
    return count


def _same_block(ours: bytes, theirs: bytes) -> bool:
    """By header, since peers may hold different orderers' signatures."""
    try:
        return bool(
            common_pb2.Block.FromString(ours).header == common_pb2.Block.FromString(theirs).header
        )
    except DecodeError:
        return False

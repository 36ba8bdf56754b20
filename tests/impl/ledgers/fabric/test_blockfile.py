"""Exporting blocks to a file, again and again."""

import pytest

from dppfl.errors import InputError
from dppfl.ledgers.fabric import FabricLedger, blockfile
from dppfl.ledgers.fabric.chaincode import handle
from tests.impl.ledgers.fabric.forgery import SAMPLE, Forgery, sample_blocks
from tests.impl.ledgers.fabric.standin import stand_in

BLOCKS = sample_blocks()


def export(path, blocks=BLOCKS, chaincode="dppfl"):
    return blockfile.append_blocks(path, chaincode, lambda first: iter(blocks[first:]))


def test_exports_from_a_growing_channel_add_up_to_the_stored_format(tmp_path):
    with (
        stand_in(handle, tmp_path) as peer,
        FabricLedger(peer.connection, [peer.authority.identity("auditor")]) as ledger,
    ):
        for height in (5, 5, len(BLOCKS)):
            peer.blocks = BLOCKS[:height]
            assert ledger.export_blocks(tmp_path / "blocks") == height
    assert (tmp_path / "blocks").read_bytes() == SAMPLE.read_bytes()


def test_a_run_on_a_peer_from_a_snapshot_is_warned_and_another_peer_completes_its_file(tmp_path):
    with (
        stand_in(handle, tmp_path) as peer,
        FabricLedger(peer.connection, [peer.authority.identity("auditor")]) as ledger,
    ):
        peer.blocks, peer.snapshot = BLOCKS, {"lastBlockInSnapshot": 0}
        with pytest.warns(UserWarning, match="needed for an audit, but .* from a snapshot"):
            assert ledger.keep_blocks(tmp_path / "blocks")[0] == len(BLOCKS)
        peer.snapshot = None
        ledger.export_blocks(tmp_path / "blocks")
    assert (tmp_path / "blocks").read_bytes() == SAMPLE.read_bytes()


@pytest.mark.parametrize("length", [0, 7, 22, 30, 33, 35, 1000, 100_000, -1])
def test_an_export_that_was_cut_off_anywhere_is_completed(tmp_path, length):
    (tmp_path / "blocks").write_bytes(SAMPLE.read_bytes()[:length])
    assert export(tmp_path / "blocks") == len(BLOCKS)
    assert (tmp_path / "blocks").read_bytes() == SAMPLE.read_bytes()


def another_channel():
    forgery = Forgery()
    forgery.seal()
    return [block.SerializeToString() for block in forgery.blocks]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"my notes, which are not blocks at all", {}, "not a file of Fabric blocks"),
        (blockfile.MAGIC + b"\2\0\0\0" + bytes(20), {}, "version 2, which needs a newer dppfl"),
        (SAMPLE.read_bytes(), {"chaincode": "other"}, "exported for the chaincode 'dppfl'"),
        (SAMPLE.read_bytes(), {"blocks": another_channel()}, "this peer's channel does not"),
        (SAMPLE.read_bytes(), {"blocks": BLOCKS[:5]}, "this peer's channel does not"),
    ],
    ids=["foreign", "newer", "chaincode", "channel", "behind"],
)
def test_an_export_leaves_any_other_file_as_it_was(tmp_path, content, options, words):
    (tmp_path / "blocks").write_bytes(content)
    with pytest.raises(InputError, match=words):
        export(tmp_path / "blocks", **options)
    assert (tmp_path / "blocks").read_bytes() == content

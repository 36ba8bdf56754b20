"""The tables of protocol versions and cipher suites, and the hashes that follow neither."""

from dataclasses import replace

import pytest

from dppfl import InputError
from dppfl.ledgers.embedded.blocks import block_digest, credential_of
from dppfl.ledgers.embedded.ledger import EmbeddedLedger
from dppfl.protocol import versions
from dppfl.suites import chacha20, select_backend
from dppfl.suites.keystream import Suite
from dppfl_spec import Code, Receipt, Transaction
from tests.impl.simulated import KEYS


def outcome_of(message):
    transaction = Transaction(credential_of(KEYS[0]), message)
    return EmbeddedLedger.in_memory(KEYS).submit([transaction])[0]


def test_a_ledger_picks_the_contract_by_the_first_byte(monkeypatch):
    assert outcome_of(b"\x09\x01").code is Code.UNSUPPORTED_VERSION
    receipt, first = Receipt(duplicate=False, changes=b"9" * 32), versions._load(1)
    ninth = replace(first, execute=lambda store, transaction: receipt)
    monkeypatch.setitem(versions.VERSIONS, 9, "")
    monkeypatch.setattr(versions, "_load", {1: first, 9: ninth}.get)
    assert outcome_of(b"\x09\x01") == receipt
    assert outcome_of(b"\x01\x01").code is Code.MALFORMED


@pytest.mark.parametrize("name", ["auto", "cpu"])
def test_a_back_end_expands_with_its_suite_and_never_with_the_gpus(monkeypatch, name):
    key, cipher = bytes(range(32)), chacha20.SUITE.cipher
    expected = select_backend("cpu").combine([(1, [key[::-1]])], 40)
    reversing = Suite(lambda key, lane, counter: cipher(key[::-1], lane, counter))
    monkeypatch.setattr("dppfl.suites.load_suite", {9: reversing}.get)
    assert select_backend(name, 9).combine([(1, [key])], 40).tolist() == expected.tolist()
    with pytest.raises(InputError, match="suite 9 has no cuda back end"):
        select_backend("cuda", 9)


def test_a_block_has_the_digest_that_the_first_release_gave_it():
    released = "5f98f0605e6307dc02ab7f10208fcb6aaed27b07b71799a07f73338eff444046"
    assert block_digest(b"").hex() == released

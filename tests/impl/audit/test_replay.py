"""The audit knows each key that the contract writes, so it must not fail an honest history."""

import json
from contextlib import suppress
from types import SimpleNamespace

import pytest

from dppfl.audit.replay import AuditFailure, Committed, replay
from dppfl.protocol.versions import execute
from dppfl_conformance import vectors
from dppfl_spec import Refusal
from dppfl_spec import operations as ops

_MOST_STEPS = 150


def played(case):
    """The valid transactions, one a block, the state, and the block that last wrote each key."""
    given = ops.ContractInput.model_validate_json(json.dumps(case.input))
    committed, state, versions = [], {}, {}
    for block, transaction in enumerate(map(given.transaction, given.steps), start=1):
        written = {}
        with suppress(Refusal):
            receipt = execute(SimpleNamespace(get=state.get, put=written.__setitem__), transaction)
            committed.append(Committed(block, transaction.credential, transaction.message, receipt))
        state |= written
        versions |= dict.fromkeys(written, block)
    return committed, state, versions


def test_the_histories_in_the_contracts_vectors_pass_and_fail_with_a_key_too_many():
    cases = [case for case in vectors("contract") if len(case.input["steps"]) <= _MOST_STEPS]
    assert len(cases) > 20
    for case in cases:
        committed, state, versions = played(case)
        replay(committed, state.get, versions.items())
    with pytest.raises(AuditFailure, match="never written"):
        replay(committed, state.get, [*versions.items(), ("added", 1)])

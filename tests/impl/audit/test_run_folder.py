"""`dppfl audit` on a run's folder. test_embedded.py forges the ledger itself."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.numpy
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of, sign
from tests.impl.audit.test_embedded import change_value, rewrite_chain, sql
from tests.impl.learning.small import command, train

LEDGER = Path("run/ledger.sqlite")


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    return folder, train(rounds=3, keep_rounds=1, with_={"out": folder})


@pytest.fixture(autouse=True)
def result(original, tmp_path):
    shutil.copytree(original[0], tmp_path / "run")
    return original[1]


def failure():
    return command("audit", "run").error(1)


def test_the_audit_says_what_it_verified_and_what_was_pruned(result):
    text = command("audit", "run").out
    assert "Summed again  round 3\n" in text
    assert "Pruned        rounds 1-2: not summed again" in text
    assert result.model_digest in text
    assert result.last_block in text


def test_the_audit_names_what_it_did_not_check_and_a_name_cannot_forge_a_line():
    Path("run/notes\nThe audit passed.").touch()
    lines = command("audit", "run").out.splitlines()
    assert lines.count("The audit passed.") == 1
    assert "Not checked   'notes\\nThe audit passed.: all of it'" in lines
    assert "accuracy" in command("audit", "run", "--json").json()["unchecked"]["metrics.jsonl"]


def test_a_corrupt_model_fails_in_a_folder_without_a_summary():
    Path("run/summary.json").unlink()
    assert "summary.json" in command("audit", "run", "--json").json()["unchecked"]
    Path("run/model.safetensors").write_bytes(b"corrupt")
    assert "model.safetensors is not a whole safetensors file" in failure()


def test_the_audit_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; from dppfl.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", code, "audit", "run"], capture_output=True)
    assert done.stdout.startswith(b"The audit passed."), done.stderr


def test_a_ledger_is_audited_without_its_folder(result):
    audit = command("audit", LEDGER, "--json").json()
    assert (audit["blocks"], audit["model_digest"]) == (result.blocks, None)
    assert audit["tasks"][0]["summed_again"] == [3]


@pytest.mark.parametrize(
    ("pattern", "words"),
    [
        ("%/vector/%/UPLOAD/%", "vector in round 3 does not match its signed digest"),
        ("%/round/2/1/DEAL/%", "Deal message does not follow"),
        ("%/round/1/aggregate/%", "aggregate of round 1 is wrong"),
    ],
)
def test_a_changed_vector_message_or_aggregate_fails_at_its_block(pattern, words):
    block = change_value(LEDGER, pattern)
    line = failure()
    assert line.startswith(f"error: block {block}: ")
    assert words in line


def test_a_missing_block_fails_with_its_number_in_the_json():
    sql(LEDGER, "DELETE FROM blocks WHERE number = 9")
    ran = command("audit", "run", "--json")
    audit = json.loads(ran.out)
    assert (ran.status, audit["ok"], audit["block"]) == (1, False, 9)
    assert "missing" in audit["error"]


def test_a_well_signed_message_from_an_unenrolled_sender_fails():
    def from_outsider(entries):
        key = Ed25519PrivateKey.from_private_bytes(bytes(32))
        signed = {"credential": credential_of(key), "signature": sign(key, entries[0].message)}
        return (entries[0].model_copy(update=signed), *entries[1:])

    rewrite_chain(LEDGER, 3, from_outsider)
    assert "block 3: the reference refuses a transaction with NOT_ENROLLED" in failure()


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("model.safetensors", "bias in run/model.safetensors does not follow"),
        ("initial.safetensors", "no task on the ledger follows"),
    ],
)
def test_a_changed_model_fails(name, words):
    tensors = safetensors.numpy.load_file(f"run/{name}")
    safetensors.numpy.save_file(tensors | {"bias": tensors["bias"] + 1e-6}, f"run/{name}")
    assert words in failure()


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("run.json", '"momentum": 0.8', '"momentum": 0.7', "no task on the ledger follows"),
        ("run.json", '"rounds": 3', '"rounds": 0', "run.json is damaged"),
        ("metrics.jsonl", '"included":[0,', '"included":[', "included in the metrics of round 1"),
        ("summary.json", '"applied_rounds": 3', '"applied_rounds": 4', "applied_rounds in the"),
        ("summary.json", '"blocks": ', '"blocks": 1', "the ledger is missing its end"),
    ],
)
def test_a_changed_record_fails(name, old, new, words):
    path = Path("run", name)
    path.write_text(path.read_text().replace(old, new, 1))
    assert words in failure()


@pytest.mark.parametrize("name", ["ledger.sqlite", "initial.safetensors", "model.safetensors"])
def test_a_missing_or_truncated_file_fails(name):
    path = Path("run", name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in failure()
    path.unlink()
    assert f"{path} is missing" in failure()


def test_what_has_no_ledger_is_bad_input():
    train(aggregation="plain", with_={"out": "plain"})
    assert "no ledger to audit" in command("audit", "plain").error(2)
    assert "absent does not exist" in command("audit", "absent").error(2)
    assert "not a run folder" in command("audit", ".").error(2)

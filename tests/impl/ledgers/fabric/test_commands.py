"""`dppfl fabric` and `dppfl chaincode`, as far as they go without Fabric."""

import hashlib
import io
import json
import subprocess
import sys
import tarfile
from contextlib import closing

import pytest
from fabric_protos.peer import proposal_pb2

from dppfl.cli.main import main
from dppfl.ledgers.fabric import calls
from dppfl.ledgers.fabric.local.binaries import PROGRAMS
from dppfl.ledgers.fabric.local.layout import Ports
from dppfl.ledgers.fabric.messages import Call, propose
from tests.impl.ledgers.fabric.authority import Authority
from tests.impl.ledgers.fabric.fixtures import require_fabric
from tests.impl.ledgers.fabric.forgery import SAMPLE
from tests.impl.ledgers.fabric.standin import PACKAGE_ID, ChaincodeLink


@pytest.fixture
def dppfl(monkeypatch, capsys, tmp_path):
    """Runs in `tmp_path`, with no binaries, and returns the exit status and both outputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DPPFL_FABRIC_BIN", "bin")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["dppfl", *line.split()])
        with pytest.raises(SystemExit) as exited:
            main()
        return exited.value.code or 0, *capsys.readouterr()

    return run


def install_failing_programs(folder, names=PROGRAMS):
    folder.mkdir()
    for name in names:
        (folder / name).write_text("#!/bin/sh\necho 'out of order' >&2; exit 1\n")
        (folder / name).chmod(0o700)


def test_missing_binaries_are_named_and_nothing_is_created(dppfl, tmp_path):
    install_failing_programs(tmp_path / "bin", ["peer", "orderer", "cryptogen"])
    status, _, error = dppfl("fabric up net")
    assert status == 2
    assert "cannot find Fabric's configtxgen, osnadmin in bin" in error
    assert "set DPPFL_FABRIC_BIN" in error
    assert not (tmp_path / "net").exists()


def test_a_program_that_fails_is_quoted(dppfl, tmp_path):
    install_failing_programs(tmp_path / "bin")
    status, _, error = dppfl("fabric up net")
    assert (status, error.splitlines()[-1]) == (1, "error: cryptogen failed: out of order")


def test_a_binary_for_another_machine_is_named(dppfl, tmp_path):
    install_failing_programs(tmp_path / "bin")
    (tmp_path / "bin/cryptogen").write_bytes(b"\xcf\xfa\xed\xfe")
    status, _, error = dppfl("fabric up net")
    assert status == 1
    assert "Exec format error" in error
    assert "cryptogen" in error


def test_a_folder_with_other_things_in_it_is_left_alone(dppfl, tmp_path):
    install_failing_programs(tmp_path / "bin")
    (tmp_path / "data").mkdir()
    status, _, error = dppfl("fabric up .")
    assert (status, "neither empty nor a network's folder" in error) == (2, True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["bin", "data"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("fabric up --port 80", "from 1024 to 65531"),
        ("fabric down", "holds no network"),
        ("fabric enrol net alice", "holds no network"),
        ("fabric export absent.toml blocks", "cannot read absent.toml"),
        ("fabric package --address nowhere --tls-ca ca.pem", "is not HOST:PORT"),
        ("fabric package --address a:1 --tls-ca ca.pem --client-key k", "give both"),
        ("chaincode --package-id dppfl --tls-certificate c --tls-key k", "is not a package id"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(dppfl, line, words):
    status, _, error = dppfl(line)
    assert (status, error.count("\n"), words in error) == (2, 1, True)


@pytest.mark.parametrize(
    ("required", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)]
)
def test_without_binaries_real_tests_skip_unless_required(dppfl, monkeypatch, required, outcome):
    monkeypatch.setenv("DPPFL_REQUIRE_FABRIC", required)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception)) as ended:
        require_fabric()
    assert (ended.type, "cannot find Fabric's" in str(ended.value)) == (outcome, True)


def test_a_package_is_private_repeatable_and_says_how_to_reach_the_service(dppfl, tmp_path):
    Authority().write(tmp_path)
    line = "fabric package --json --tls-ca ca.pem --client-certificate tls.crt --client-key tls.key"
    first, again = (dppfl(f"{line} --address cc.test:9999") for _ in "12")
    assert first == again
    assert dppfl(f"{line} --address other.test:9999")[0] == 2

    package = tmp_path / "dppfl.tar.gz"
    digest = hashlib.sha256(package.read_bytes()).hexdigest()
    assert json.loads(first[1])["package_id"] == f"dppfl:{digest}"
    assert package.stat().st_mode & 0o777 == 0o600
    with tarfile.open(package) as outer:
        assert json.load(outer.extractfile("metadata.json"))["type"] == "ccaas"
        with tarfile.open(fileobj=io.BytesIO(outer.extractfile("code.tar.gz").read())) as code:
            connection = json.load(code.extractfile("connection.json"))
    assert connection["address"] == "cc.test:9999"
    assert connection["tls_required"] is connection["client_auth_required"] is True
    assert connection["client_key"] == (tmp_path / "tls.key").read_text()


def test_the_audit_command_opens_a_file_of_blocks(dppfl, tmp_path):
    (tmp_path / "blocks").write_bytes(SAMPLE.read_bytes())
    status, output, _ = dppfl("audit blocks --json")
    assert (status, json.loads(output)["blocks"]) == (0, 33)


def test_the_chaincode_command_serves_until_it_is_terminated(tmp_path):
    authority, port = Authority(), Ports.free().chaincode
    options = f"--package-id {PACKAGE_ID} --tls-certificate tls.crt --tls-key tls.key"
    command = [sys.executable, *f"-m dppfl chaincode {options} --listen 127.0.0.1:{port}".split()]
    ping = propose(authority.identity("peer"), "c", Call("dppfl", [calls.PING])).signed
    with subprocess.Popen(
        command, cwd=authority.write(tmp_path), stderr=subprocess.PIPE
    ) as service:
        try:
            assert service.stderr.readline().startswith(b"serving")
            with closing(ChaincodeLink(port, authority)) as link:
                assert link.simulate(proposal_pb2.SignedProposal.FromString(ping)).response.payload
        finally:
            service.terminate()
    assert service.returncode == 0

"""The files that users write or bring: connection files, identities and a network's folder."""

import json
import shutil
from pathlib import Path

import pytest

from dppfl.errors import InputError
from dppfl.ledgers.fabric import FabricLedger, LocalNetwork, open_ledger
from dppfl.ledgers.fabric.connection import Connection
from dppfl.ledgers.fabric.identity import Identity, key_pem
from dppfl_spec import Transaction
from tests.impl.ledgers.fabric.authority import Authority

STORED = Path(__file__).parents[3] / "fixtures/v1"
CLEAN = (STORED / "fabric-connection/connection.toml").read_text()


@pytest.fixture
def path(tmp_path):
    """Nothing here dials its peer."""
    folder = Authority().write(tmp_path / "Zoë's files")
    (folder / "ca.pem").rename(folder / "tls-ca.pem")
    (folder / "connection.toml").write_text(CLEAN)
    return folder / "connection.toml"


def credentials(path):
    with FabricLedger.connect(path) as ledger:
        return ledger.credentials


def test_the_stored_connection_file_opens_with_paths_beside_it(path):
    connection = Connection.read(path)
    assert (connection.peer, connection.channel) == ("127.0.0.1:20770", "dppfl")
    assert connection.tls_ca == path.parent / "tls-ca.pem"
    assert connection.load_identities()[0].member.msp_id == "Org1MSP"


def test_files_saved_on_windows_or_with_stray_spaces_mean_the_same(path):
    clean = Connection.read(path), credentials(path)
    path.write_text(CLEAN.replace('= "', '=  " ').replace('"\n', ' " \n'))
    for file in (each for each in path.parent.rglob("*") if each.is_file()):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert (Connection.read(path), credentials(path)) == clean


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("channel", "chanel", "chanel: unknown key"),
        ("msp_id", "mspid", "identities.0.mspid: unknown key"),
        ("version = 1", "version = 2\nnovelty = 1", "version 2, which needs a newer dppfl"),
        ("127.0.0.1:20770", "grpcs://peer:7051", "is not HOST:PORT"),
        ("20770", "70000", "is not HOST:PORT"),
        ('"dppfl"', "“dppfl”", r"UTF-8 TOML: .*line 4"),
        ("version = 1", "patience = 0", "patience: .*greater than 0"),
        ("version = 1", "patience = nan", "patience: "),
        ("version = 1", 'tls_key = "tls.key"', "both tls_certificate and tls_key"),
        ("version = 1", 'tls_key = "tls.key"\ntls_certificate = "tls-ca.pem"', "is not the key of"),
        ("tls-ca.pem", "absent.pem", "cannot read .*absent.pem"),
        ("tls-ca.pem", "tls.key", "tls.key is not a PEM certificate"),
        ("tls-ca.pem", "a\\u0000b", "tls_ca: .*NUL"),
        ("tls-ca.pem", "~no-such-user/ca.pem", "cannot read .*no-such-user"),
        ('"msp"', '"."', "is not an MSP folder"),
        (CLEAN[CLEAN.index("[[") :], "", "names no identity"),
        ("[[", CLEAN[CLEAN.index("[[") :] + "[[", "named twice"),
    ],
)
def test_a_mistake_in_a_connection_file_is_named(path, old, new, words):
    path.write_text(CLEAN.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=words):
        credentials(path)


def test_an_identity_finds_its_key_among_old_ones_and_never_shows_it(path):
    msp = path.parent / "msp"
    (msp / "keystore/0-old_sk").write_bytes(key_pem(Authority().key))
    identity = Identity.load("Org1MSP", msp)
    assert identity.member.signed(b"m", identity.sign(b"m"))
    assert "key=" not in repr(identity)
    (msp / "keystore/priv_sk").unlink()
    with pytest.raises(InputError, match=r"holds no key for cert\.pem"):
        Identity.load("Org1MSP", msp)


def test_a_connection_signs_only_for_its_own_identities(path):
    with FabricLedger.connect(path) as ledger, pytest.raises(InputError, match="has no key for"):
        ledger.submit([Transaction(bytes(32), b"message")])


def test_a_simulation_needs_an_identity_for_each_party(path):
    with pytest.raises(InputError, match="each of the 9 parties"), open_ledger(path, parties=9):
        pass


def test_the_stored_network_record_opens_and_a_newer_one_is_refused(tmp_path):
    record = Path(shutil.copy(STORED / "fabric-network/network.json", tmp_path))
    assert LocalNetwork(tmp_path).addresses["chaincode"] == "127.0.0.1:20774"
    record.write_text(json.dumps({"version": 2}))
    with pytest.raises(InputError, match="version 2, which needs a newer dppfl"):
        LocalNetwork(tmp_path).down()
    record.write_text("[]")
    with pytest.raises(InputError, match="is damaged"):
        LocalNetwork(tmp_path).down()


@pytest.mark.parametrize("name", ["../escape", "a/b", ".hidden", "", "x" * 65])
def test_an_identitys_name_stays_inside_the_networks_folder(tmp_path, name):
    shutil.copy(STORED / "fabric-network/network.json", tmp_path)
    with pytest.raises(InputError, match="cannot name an identity"):
        LocalNetwork(tmp_path).enrol(name)

"""A party's folder, which only its owner can read, and its key for the embedded ledger."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.errors import InputError
from dppfl.files import write_once, write_whole

KEY_FILE = "key.pem"
CREDENTIAL_FILE = "credential.txt"


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"{folder} is not a folder") from None


def require_private(path: Path) -> None:
    if path.stat().st_mode & 0o077:
        raise InputError(f"{path} is open to other users: run chmod 600 on it")


def make_key(folder: Path) -> Ed25519PrivateKey:
    """The folder's key, which is drawn if there is none."""
    return keep_key(folder, Ed25519PrivateKey.generate())


def keep_key(folder: Path, key: Ed25519PrivateKey) -> Ed25519PrivateKey:
    """The folder's key, which is this one if there is none."""
    make_folder(folder)
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_once(folder / KEY_FILE, pem)
    return read_key(folder)


def publish_credential(folder: Path, credential: bytes) -> None:
    """Write the one file of the folder that is meant for others: the operator needs it."""
    make_folder(folder)
    write_whole(folder / CREDENTIAL_FILE, f"{credential.hex()}\n".encode())


def read_key(folder: Path) -> Ed25519PrivateKey:
    path = folder / KEY_FILE
    if not path.is_file():
        lack = (
            f"{folder} holds no {KEY_FILE}" if folder.is_dir() else f"there is no folder {folder}"
        )
        raise InputError(f"{lack}: give the folder with which you enrolled or made your key")
    require_private(path)
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path} is not an unencrypted Ed25519 key in PEM")
    return key

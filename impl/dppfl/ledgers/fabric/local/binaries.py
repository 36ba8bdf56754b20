"""Finds and runs Fabric's programs."""

import os
import shutil
import subprocess
from pathlib import Path

from dppfl.errors import InputError
from dppfl.ledgers.fabric.errors import FabricError

PROGRAMS = ("peer", "orderer", "configtxgen", "cryptogen", "osnadmin")


def find_binaries() -> dict[str, Path]:
    folder = os.environ.get("DPPFL_FABRIC_BIN", "").strip()
    search = str(Path(folder).expanduser()) if folder else None
    found = {name: path for name in PROGRAMS if (path := shutil.which(name, path=search))}
    if missing := [name for name in PROGRAMS if name not in found]:
        raise InputError(
            f"cannot find Fabric's {', '.join(missing)} {f'in {folder}' if folder else 'on PATH'}: "
            "unpack a Hyperledger Fabric 2.5 or 3.1 release and set DPPFL_FABRIC_BIN to its bin "
            "folder"
        )
    return {name: Path(path).absolute() for name, path in found.items()}


def environment(settings: Path) -> dict[str, str]:
    """Nothing else is inherited, since CORE_* and ORDERER_* variables override any file."""
    return {
        "PATH": os.environ.get("PATH", os.defpath),
        "FABRIC_CFG_PATH": str(settings),
        # At the default level every query and every submit writes lines.
        "FABRIC_LOGGING_SPEC": "warning:orderer.common.broadcast,grpc=error",
        "FABRIC_LOGGING_FORMAT": "%{time:2006-01-02 15:04:05.000} %{level} %{module}: %{message}",
    }


def run(program: Path, settings: Path, *arguments: str | Path) -> str:
    try:
        done = subprocess.run(
            [program, *arguments],
            env=environment(settings),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=120,
        )
    except subprocess.TimeoutExpired:
        raise FabricError(f"{program.name} did not finish in two minutes") from None
    if done.returncode != 0:
        raise FabricError(f"{program.name} failed: {(done.stdout + done.stderr)[-600:]}")
    return done.stdout

"""Builds a copy of the TypeScript example, once in each process."""

import functools
import os
import shutil
import subprocess

import pytest

from tests.conformance.commands import ROOT


def lacking(what):
    (pytest.fail if os.environ.get("DPPFL_REQUIRE_NODE") == "1" else pytest.skip)(what)


@functools.cache
def built_example(base):
    if not (shutil.which("node") and shutil.which("npm")):
        lacking("needs Node and npm")
    built = shutil.ignore_patterns("node_modules", "dist")
    copy = base / "typescript-example"
    shutil.copytree(
        ROOT / "conformance/examples/typescript", copy, ignore=built, dirs_exist_ok=True
    )
    install = ["npm", "ci", "--no-audit", "--no-fund", "--fetch-retries=0"]
    installed = subprocess.run(install, cwd=copy, capture_output=True, text=True)
    if installed.returncode:
        lacking(f"needs npm's packages: {installed.stderr}")
    subprocess.run(["npm", "run", "build"], cwd=copy, check=True)
    return copy

"""`dppfl fabric`: a local network, and what an existing one needs from us."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dppfl.errors import InputError, require_extra

if TYPE_CHECKING:
    from dppfl.ledgers.fabric import LocalNetwork

DEFAULT_FOLDER = Path("fabric-network")
_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The network's folder.")]
_Connection = Annotated[Path, typer.Argument(metavar="CONNECTION", help="A connection file.")]
_Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Run a local Hyperledger Fabric network, or join an existing one.",
        rich_markup_mode=None,
    )
    for command in (up, down, enrol, package, export):
        group.command()(command)
    app.add_typer(group, name="fabric")


def _network(folder: Path, port: int | None = None) -> "LocalNetwork":
    require_extra("fabric")
    from dppfl.ledgers.fabric import LocalNetwork

    return LocalNetwork(folder, port)


def _print(facts: Mapping[str, object], as_json: bool) -> None:
    lines = (f"{name}: {value}" for name, value in facts.items())
    print(json.dumps(facts) if as_json else "\n".join(lines))


def _describe(network: "LocalNetwork", as_json: bool) -> None:
    addresses, processes = network.addresses, network.processes
    if as_json:
        _print({"folder": str(network.folder), "addresses": addresses, "pids": processes}, True)
        return
    for name, address in addresses.items():
        state = f"running as process {processes[name]}" if name in processes else "stopped"
        print(f"{name:<10} {address}  {state}")


def up(
    folder: _Folder = DEFAULT_FOLDER,
    port: Annotated[
        int | None, typer.Option(help="The first of five ports in a row. Default: free ones.")
    ] = None,
    as_json: _Json = False,
) -> None:
    """Create or reopen a network on loopback: start what is not running, and leave it so."""
    network = _network(folder, port)
    typer.echo(f"starting the network in {network.folder}", err=True)
    network.up()
    _describe(network, as_json)


def down(folder: _Folder = DEFAULT_FOLDER, as_json: _Json = False) -> None:
    """Stop a network. Its ledger and identities stay in its folder."""
    network = _network(folder)
    network.down()
    _describe(network, as_json)


def enrol(
    folder: _Folder,
    name: str,
    peer: Annotated[str, typer.Option(help="peer1 (Org1) or peer2 (Org2).")] = "peer1",
    as_json: _Json = False,
) -> None:
    """Issue an identity, and print its credential and its connection file."""
    path = _network(folder).enrol(name, peer)
    from dppfl.ledgers.fabric import FabricLedger

    with FabricLedger.connect(path) as ledger:
        _print({"credential": ledger.credentials[0].hex(), "connection": str(path)}, as_json)


def package(
    address: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Where the peer finds dppfl chaincode.")
    ],
    tls_ca: Annotated[Path, typer.Option(help="The CA of that service's TLS certificate.")],
    out: Annotated[Path, typer.Option(help="The file to create.")] = Path("dppfl.tar.gz"),
    client_certificate: Annotated[
        Path | None, typer.Option(help="What the peer presents to the service.")
    ] = None,
    client_key: Annotated[Path | None, typer.Option(help="Its key, put in the package.")] = None,
    as_json: _Json = False,
) -> None:
    """Write the chaincode package to install on an existing network's peers."""
    require_extra("fabric")
    from dppfl.ledgers.fabric.connection import check_address
    from dppfl.ledgers.fabric.identity import certificates_pem, key_pair_pem
    from dppfl.ledgers.fabric.local.enrolment import write_private
    from dppfl.ledgers.fabric.package import build_package, package_id

    if (client_key is None) != (client_certificate is None):
        raise InputError("give both --client-certificate and --client-key, or neither")
    client = (
        key_pair_pem(client_key, client_certificate) if client_key and client_certificate else None
    )
    content = build_package(check_address(address.strip()), certificates_pem(tls_ca), client)
    if not out.exists():
        write_private(out, content)
    elif not out.is_file() or out.read_bytes() != content:
        raise InputError(f"{out} exists and is not this package: choose another --out")
    _print({"package": str(out), "package_id": package_id(content)}, as_json)


def export(
    connection: _Connection,
    file: Annotated[Path, typer.Argument(help="Created, or brought up to date.")],
    as_json: _Json = False,
) -> None:
    """Copy a channel's blocks to a file, for dppfl audit."""
    require_extra("fabric")
    from dppfl.ledgers.fabric import FabricLedger

    with FabricLedger.connect(connection) as ledger:
        _print({"file": str(file), "blocks": ledger.export_blocks(file)}, as_json)

"""`dppfl chaincode`: the contract as a service that Fabric's peers dial."""

import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from dppfl.errors import require_extra


def chaincode(
    package_id: Annotated[str, typer.Option(help="As printed by dppfl fabric package.")],
    tls_certificate: Annotated[Path, typer.Option(help="This service's certificate, in PEM.")],
    tls_key: Annotated[Path, typer.Option(help="Its private key, in PEM.")],
    client_ca: Annotated[
        Path | None, typer.Option(help="Admit only peers with a TLS certificate from this CA.")
    ] = None,
    listen: Annotated[str, typer.Option(metavar="HOST:PORT")] = "127.0.0.1:9999",
) -> None:
    """Serve the contract to Fabric's peers, until stopped."""
    require_extra("fabric")
    from dppfl.ledgers.fabric.chaincode import handle
    from dppfl.ledgers.fabric.connection import check_address
    from dppfl.ledgers.fabric.identity import certificates_pem, key_pair_pem
    from dppfl.ledgers.fabric.package import check_package_id
    from dppfl.ledgers.fabric.shim import ChaincodeServer, ServerTls

    package_id, listen = check_package_id(package_id.strip()), check_address(listen.strip())
    key, certificate = key_pair_pem(tls_key, tls_certificate)
    tls = ServerTls(key, certificate, certificates_pem(client_ca) if client_ca else None)
    server = ChaincodeServer(handle, package_id, listen, tls)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        print(f"serving {package_id} on {listen}", file=sys.stderr, flush=True)
        server.wait()
    finally:
        server.stop()

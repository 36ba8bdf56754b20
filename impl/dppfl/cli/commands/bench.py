"""`dppfl bench`."""

import json
import os
import shutil
import tempfile
import time
from dataclasses import asdict
from typing import Annotated, Literal

import typer

from dppfl.errors import InputError

_MEMBERS = 5
# Bytes a parameter beside the ledger: each member's sum, one client's vectors, three float64 sums.
_WORKING_BYTES = 4 * (_MEMBERS + 3) + 8 * 3


def bench(
    clients: Annotated[int, typer.Option(min=3, help="Clients, all of whom take part.")] = 20,
    params: Annotated[int, typer.Option(min=1, help="Values in each update.")] = 109_386,
    profile: Annotated[
        Literal["paper", "summed"], typer.Option(help="How the committee recovers the masks.")
    ] = "paper",
    backend: Annotated[
        Literal["auto", "cpu", "cuda"],
        typer.Option(
            help="Where vectors are worked on. Updates start on the host, so auto is cpu."
        ),
    ] = "auto",
    ledger: Annotated[
        Literal["memory", "embedded"],
        typer.Option(help="The embedded ledger is a temporary file of 4 bytes a value uploaded."),
    ] = "memory",
    repeat: Annotated[int, typer.Option(min=1, help="Report the fastest of so many rounds.")] = 1,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
) -> None:
    """Time a whole round on random updates, and check its aggregate."""
    from dppfl_spec import Config, Profile, Refusal

    try:
        config = Config.create(clients=clients, parameters=params, profile=Profile(profile))
    except Refusal as refusal:
        raise InputError(refusal.detail) from None
    _refuse_what_cannot_fit(clients, params, on_disk=ledger == "embedded")

    started = time.process_time()
    from dppfl.simulation.bench import measure_round
    from dppfl.suites import select_backend

    device = select_backend(backend)
    # Long enough to reach every kernel.
    measure_round(Config.create(clients=16, parameters=300, profile=config.profile), device)
    compile_cpu_s = time.process_time() - started

    rounds = [measure_round(config, device, on_disk=ledger == "embedded") for _ in range(repeat)]
    best = min(rounds, key=lambda measured: measured.total_cpu_s)
    if as_json:
        setting = {"clients": clients, "params": params, "profile": profile, "backend": backend}
        more = {"ledger": ledger, "repeat": repeat, "compile_cpu_s": compile_cpu_s}
        print(json.dumps(setting | more | asdict(best)))
        return
    sent = best.upload_bytes_per_client
    print(
        f"{clients:,} clients, {params:,} parameters, {profile} profile: the aggregate is exact\n"
        f"whole round     {best.total_cpu_s:.3f} CPU s ({best.wall_s:.3f} s on the clock)\n"
        f"  each client   {1000 * best.client_cpu_s:.1f} CPU ms\n"
        f"  each member   {1000 * best.member_cpu_s:.1f} CPU ms\n"
        f"  the ledger    {1000 * best.ledger_cpu_s:.1f} CPU ms\n"
        f"a client sends  {sent:,} bytes, {sent / params:.3f} a parameter\n"
        f"error of mean   {best.rms_error:.1e} RMS, {best.max_abs_error:.1e} at most\n"
        f"not counted     {compile_cpu_s:.1f} CPU s to import, compile and warm up"
    )


def _refuse_what_cannot_fit(clients: int, params: int, *, on_disk: bool) -> None:
    stored = 4 * params * (clients + _MEMBERS + 1)
    folder = tempfile.gettempdir()
    if on_disk and stored > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"the ledger needs {stored / 1e9:.1f} GB, and {folder} has {free / 1e9:.1f} GB free: "
            "lower --clients or --params, or set TMPDIR"
        )
    if not hasattr(os, "sysconf"):
        return
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    needed = _WORKING_BYTES * params + (0 if on_disk else stored)
    if needed > memory:
        advice = "lower --params" if _WORKING_BYTES * params > memory else "use --ledger embedded"
        raise InputError(
            f"the round needs {needed / 1e9:.1f} GB of memory, "
            f"and this machine has {memory / 1e9:.1f} GB: {advice}"
        )

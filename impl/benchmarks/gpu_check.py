"""Check and time the GPU back end on a real card. It needs no network."""

import argparse
import os
import sys
import time
from importlib.util import find_spec

from benchmarks.harness import Scorecard, describe_machine
from dppfl.errors import InputError

_NEEDED = (
    *("torch", "triton", "sklearn", "safetensors", "numba", "blake3", "cryptography"),
    *("pydantic", "galois", "hypothesis", "typer", "rich"),
)
_LIMIT_S = 8 * 60


def check(*, rehearse: bool) -> int:
    started = time.perf_counter()
    if missing := [name for name in _NEEDED if find_spec(name) is None]:
        raise InputError(
            f"{sys.executable} lacks {', '.join(missing)}: install dppfl[train] and triton there, "
            "or name another Python with make gpu-check PYTHON=..."
        )
    # Triton reads this at import, and a real check must never fall to the interpreter.
    os.environ["TRITON_INTERPRET"] = str(int(rehearse))
    import torch

    from dppfl.suites import select_backend

    if not rehearse:
        select_backend("cuda")
    import triton

    from benchmarks.gpu_steps import REHEARSAL, Sizes, steps
    from dppfl.suites.cuda.host import CudaBackend

    if rehearse:
        name, card, sizes = "No GPU, a rehearsal", CudaBackend(torch.device("cpu"), 1024), REHEARSAL
    else:
        name, card, sizes = torch.cuda.get_device_name(), CudaBackend(torch.device("cuda")), Sizes()
    print(f"{name}; torch {torch.__version__}, Triton {triton.__version__}; {describe_machine()}")
    for title, step in steps(card, sizes).items():
        print(f"\n[{time.perf_counter() - started:.0f} s] {title}", flush=True)
        step()
        torch.cuda.empty_cache()
    print(f"\n{name}: every check passed")
    score = Scorecard()
    if not rehearse:
        score.at_most("seconds in all", time.perf_counter() - started, _LIMIT_S)
    return int(score.missed)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--rehearse",
        action="store_true",
        help="try this script with no GPU, in Triton's interpreter; its times mean nothing",
    )
    try:
        return check(rehearse=parser.parse_args().rehearse)
    except InputError as error:
        print("error:", str(error).removesuffix(": use --backend cpu"), file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())

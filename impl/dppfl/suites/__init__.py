"""Vector arithmetic modulo q = 2³¹ − 1, on the CPU and on a GPU."""

from typing import TYPE_CHECKING

from dppfl.errors import InputError

if TYPE_CHECKING:
    from dppfl.suites.backend import Backend


def select_backend(name: str = "auto") -> "Backend":
    """The back end called `cpu` or `cuda`, or with `auto` the one where the updates are."""
    if name == "cpu":
        from dppfl.suites.cpu import CpuBackend

        return CpuBackend()
    if name == "auto":
        from dppfl.suites.auto import AutoBackend

        return AutoBackend()
    if name == "cuda":
        from dppfl.suites.auto import cuda_backend

        return cuda_backend()
    raise InputError(f"unknown back end {name!r}: choose auto, cpu or cuda")

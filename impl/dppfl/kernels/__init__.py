"""Vector arithmetic modulo q = 2³¹ − 1, on the CPU and on a GPU."""

from typing import TYPE_CHECKING

from dppfl.errors import InputError

if TYPE_CHECKING:
    from dppfl.kernels.backend import Backend


def select_backend(name: str = "auto") -> "Backend":
    """The back end called `cpu` or `cuda`, or with `auto` the one where the updates are."""
    if name in ("auto", "cpu"):
        from dppfl.kernels.cpu import CpuBackend

        return CpuBackend()
    if name == "cuda":
        raise InputError("the cuda back end is not available: use --backend cpu")
    raise InputError(f"unknown back end {name!r}: choose auto, cpu or cuda")

"""The GPU back end: Triton kernels, and the host code that launches them."""

"""Suite 1, which expands a key with ChaCha20."""

import struct

from cryptography.hazmat.primitives.ciphers import Cipher, CipherContext, algorithms
from llvmlite import binding

from dppfl.suites.keystream import Suite


def _cipher(key: bytes, lane: int, counter: int) -> CipherContext:
    return Cipher(algorithms.ChaCha20(key, struct.pack("<I8xI", counter, lane)), None).encryptor()


SUITE = Suite(_cipher, runs_on_cuda=True)
if binding.get_host_cpu_features().get("avx512f"):
    from dppfl.suites.avx512 import Avx512Lane

    SUITE = Suite(_cipher, Avx512Lane, runs_on_cuda=True)

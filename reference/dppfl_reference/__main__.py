"""`python -m dppfl_reference`: the reference's adapter, on standard input and output."""

import sys
from contextlib import suppress

from dppfl_reference.adapter import adapter
from dppfl_spec.operations import serve

with suppress(KeyboardInterrupt):
    serve(adapter, sys.stdin.buffer, sys.stdout.buffer)

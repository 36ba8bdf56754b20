"""Protocol 1, with its `paper` and `summed` profiles: its configuration, messages and state."""

from typing import Final

VERSION: Final = 1
SUITE: Final = 1
"""The only cipher suite that a task of this version may name."""

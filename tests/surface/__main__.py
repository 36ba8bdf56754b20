"""Pins what is new. It never drops a line, because a released one has to stay."""

from tests.surface.lines import PINNED, pinned, surface

PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | surface())), encoding="utf-8")

"""What can go wrong around a check, as opposed to a check that fails."""

from collections.abc import Collection
from difflib import get_close_matches


class InputError(ValueError):
    """An option or a file is wrong. The command exits with 2."""


class Breakdown(Exception):
    """An adapter hung, crashed or did not speak the protocol, or a run as a whole went wrong."""

    verdict: str
    stderr: str

    def __init__(self, verdict: str, stderr: str = "") -> None:
        super().__init__(verdict)
        self.verdict = verdict
        self.stderr = stderr


class Declined(Exception):
    """An adapter answered with an error that is none of the protocol's codes."""


def hint(word: str, choices: Collection[str]) -> str:
    close = get_close_matches(word[:200], choices, n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""

"""What can go wrong around a check, as opposed to a check that fails."""


class InputError(ValueError):
    """An option or a file is wrong. The command exits with 2."""


class Breakdown(Exception):
    """An adapter hung, crashed, flooded or did not speak the protocol."""

    def __init__(self, verdict: str, stderr: str = "") -> None:
        super().__init__(verdict)
        self.verdict = verdict
        self.stderr = stderr


class Declined(Exception):
    """An adapter answered with an error that is none of the protocol's codes."""

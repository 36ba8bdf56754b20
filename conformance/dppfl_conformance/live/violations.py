"""How a live check fails."""


class Violation(Exception):
    """With no `rules`, it breaks those that the check is about."""

    def __init__(self, expected: str, actual: str, *rules: str) -> None:
        super().__init__(expected, actual, *rules)
        self.expected, self.actual, self.rules = expected, actual, rules


class Silence(Violation):
    """Nothing came in time. A run gives up after a few, since each costs the whole timeout."""


def require(condition: object, expected: str, actual: str, *rules: str) -> None:
    if not condition:
        raise Violation(expected, actual, *rules)

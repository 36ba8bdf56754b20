"""A claim, its negative controls, and how both are judged."""

import textwrap
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass


class Refuted(Exception):
    """A counterexample was found. A check that merely crashes or gives up refutes nothing."""


def demand(condition: object, counterexample: str) -> None:
    if not condition:
        raise Refuted(counterexample)


@dataclass(frozen=True)
class Control:
    """The claim's own check, run on something false."""

    fault: str
    check: Callable[[], object]
    rule: str = ""
    """What the counterexample must mention, where a check could fail for several reasons."""


@dataclass(frozen=True)
class Claim:
    name: str
    covers: str
    check: Callable[[], str]
    """Returns how much it examined, or raises `Refuted`."""
    controls: Sequence[Control]


def judge(claim: Claim) -> bool:
    """Print the findings. True if the claim holds and has controls, all of them refuted."""
    started = time.process_time()
    print(claim.name)
    _say("covers", claim.covers)
    try:
        _say("holds", claim.check())
        holds = True
    except Refuted as counterexample:
        _say("FAILED", str(counterexample))
        holds = False
    refuted = [_is_refuted(control) for control in claim.controls]
    if not refuted:
        _say("FAILED", "the claim has no negative control")
    _say("CPU", f"{time.process_time() - started:.1f} s")
    return holds and bool(refuted) and all(refuted)


def _is_refuted(control: Control) -> bool:
    try:
        control.check()
    except Refuted as counterexample:
        is_relevant = control.rule in str(counterexample)
        label = "refuted" if is_relevant else "FAILED"
        remark = "" if is_relevant else f" (expected: {control.rule})"
        _say(label, f"control, {control.fault}: {counterexample}{remark}")
        return is_relevant
    _say("FAILED", f"control, {control.fault}: not refuted")
    return False


def _say(label: str, text: str) -> None:
    lead = f"  {label:<9}"
    print(textwrap.fill(text, 100, initial_indent=lead, subsequent_indent=" " * 11), flush=True)

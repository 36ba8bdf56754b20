"""CPU time, which other work on the machine disturbs far less than the clock."""

import statistics
import time
from collections.abc import Callable
from timeit import Timer

_SAMPLES = 7


def cpu_milliseconds(work: Callable[[], object], quick: bool) -> float:
    """The median of several samples, each of which repeats the work for a measurable while."""
    timer = Timer(work, timer=time.process_time)
    work()
    sample_seconds = 0.001 if quick else 0.03
    calls = max(round(sample_seconds / max(timer.timeit(1), 1e-6)), 1)
    return 1000 * statistics.median(timer.repeat(_SAMPLES, calls)) / calls

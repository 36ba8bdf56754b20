"""Putting each mutant to the cases that reach it, in a child process."""

import gc
import os
import resource
import signal
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from enum import StrEnum
from itertools import accumulate, groupby
from typing import NoReturn, TypeAlias

from coverage import Coverage

from dppfl_conformance import Case, check
from mutants.mutations import Mutant
from mutants.renamed_copy import RenamedCopy

_MEMORY_BYTES = 4 * 2**30
_IMPORT = "import"

Trial: TypeAlias = tuple[Mutant, float]
"""A mutant, and how many seconds' worth of cases to give it."""


class Fate(StrEnum):
    WRONG = "answered wrongly"
    BROKEN = "failed to start"
    STUCK = "ran out of time"
    SURVIVED = "survived"


class Trials:
    """Plays every case once on the unchanged copy, to learn its cost and the lines it reaches."""

    def __init__(self, copy: RenamedCopy, cases: Sequence[Case]) -> None:
        self._copy = copy
        self._cases = cases
        self._seconds: list[float] = []
        self._kills: Counter[int] = Counter()
        self._offer = copy.offer()
        coverage = Coverage(data_file=None, config_file=False, include=f"{copy.folder}/*")
        with coverage.collect():
            coverage.switch_context(_IMPORT)
            copy.run_again()
            for number, case in enumerate(cases):
                copy.clear_caches()
                coverage.switch_context(str(number))
                start = time.process_time()
                if check(copy, case):
                    raise RuntimeError(f"the unchanged copy fails {case.name}")
                self._seconds.append(time.process_time() - start)
        data = coverage.get_data()
        self._contexts = {path: data.contexts_by_lineno(path) for path in data.measured_files()}
        gc.freeze()  # Or each child's collector would copy the whole heap.

    def fates(self, trials: Sequence[Trial]) -> Iterator[Fate]:
        """Of one module's mutants. They share a child until one gets stuck, as forking is dear."""
        done = 0
        while done < len(trials):
            reading, writing = os.pipe()
            child = os.fork()
            if child == 0:
                self._be_child(trials[done:], writing)
            os.close(writing)
            with os.fdopen(reading) as reports:
                for report in reports:
                    done += 1
                    yield Fate(report.strip())
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if status == -signal.SIGPROF:
                done += 1
                yield Fate.STUCK
            elif status != 0:
                raise RuntimeError(f"{trials[done][0].name}: its process ended with {status}")

    def _be_child(self, trials: Sequence[Trial], pipe: int) -> NoReturn:
        try:
            warnings.simplefilter("ignore")
            resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
            for mutant, seconds in trials:
                os.write(pipe, f"{self._fate(mutant, seconds)}\n".encode())
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)

    def _fate(self, mutant: Mutant, seconds: float) -> Fate:
        """The timer counts processor time, so that a busy machine kills no mutant."""
        signal.setitimer(signal.ITIMER_PROF, 10)
        try:
            self._copy.replace(mutant.module, mutant.source)
            if self._copy.offer() != self._offer:
                return Fate.WRONG
        except Exception:
            return Fate.BROKEN
        for number in self._cases_for(mutant, seconds):
            signal.setitimer(signal.ITIMER_PROF, 2 + 5 * self._seconds[number])
            if check(self._copy, self._cases[number]):
                self._kills[number] += 1
                return Fate.WRONG
        return Fate.SURVIVED

    def _cases_for(self, mutant: Mutant, seconds: float) -> list[int]:
        """Operations take turns, each with its cheapest first. Cases that have killed move up."""
        by_line = self._contexts.get(str(self._copy.path(mutant.module)), {})
        contexts = {context for line in mutant.lines for context in by_line.get(line, ())}
        reaching = range(len(self._cases)) if _IMPORT in contexts else map(int, contexts)
        by_cost = sorted(reaching, key=lambda n: (self._cases[n].op, self._seconds[n]))
        wait = {}
        for _, of_operation in groupby(by_cost, lambda n: self._cases[n].op):
            for number, spent in self._running_cost(list(of_operation)):
                kills = self._kills[number]
                wait[number] = self._seconds[number] / kills if kills else spent
        in_order = self._running_cost(sorted(wait, key=wait.__getitem__))
        return [number for number, spent in in_order if spent <= seconds]

    def _running_cost(self, numbers: list[int]) -> Iterator[tuple[int, float]]:
        return zip(numbers, accumulate(self._seconds[number] for number in numbers), strict=True)

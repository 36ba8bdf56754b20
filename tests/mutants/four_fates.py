"""Prints the fates of four changes to one constant, the last of which changes no answer."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "conformance"))

from dppfl_conformance import vectors
from mutants.mutations import Mutant
from mutants.renamed_copy import RenamedCopy, sources
from mutants.trials import Trials

MODULE = "dppfl_spec.equations.reputation"
SOURCE = sources()[MODULE]
LINE = SOURCE[: SOURCE.index("range(1, 129)")].count("\n") + 1

trials = Trials(RenamedCopy(Path(sys.argv[1]).resolve()), vectors("reputation"))
texts = [SOURCE.replace("range(1, 129)", f"range(1, {n})") for n in ("3", "(", "10**12", "130")]
queue = [(Mutant("", MODULE, text, range(LINE, LINE + 1)), 10) for text in texts]
print(*trials.fates(queue), sep="\n")

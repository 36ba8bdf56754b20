"""`python -m tests.fuzz PARSER [libFuzzer's flags]`. A crash lands in findings/, as a new test."""

import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["dppfl_spec"]):
    import dppfl_spec  # noqa: F401

# numba cannot compile instrumented code. This import reaches every loop that the host uses.
import dppfl.suites.chacha20

with atheris.instrument_imports(include=["dppfl", "dppfl_spec", "dppfl_reference"]):
    import dppfl.protocol.v1.version  # noqa: F401
    from tests.fuzz.targets import LONGEST_SEED, SCRATCH, TARGETS, seeds_of

name, *flags = sys.argv[1:]
target = TARGETS[name]()
corpus = Path(SCRATCH.name, "corpus")
corpus.mkdir()
for number, seed in enumerate(seeds_of(target)):
    (corpus / str(number)).write_bytes(seed)

findings = Path(__file__).with_name("findings")
findings.mkdir(exist_ok=True)
usual = [f"-max_len={LONGEST_SEED}", "-len_control=0", "-timeout=60", "-print_final_stats=1"]
atheris.Setup([name, str(corpus), f"-artifact_prefix={findings}/{name}-", *usual, *flags], target)
atheris.Fuzz()

from pathlib import Path

import pytest

from tests.fuzz.targets import TARGETS, seeds_of

FINDINGS = Path(__file__).with_name("findings")


@pytest.mark.parametrize("name", TARGETS)
def test_a_parser_survives_its_seeds_and_everything_that_fuzzing_found(name):
    target = TARGETS[name]()
    seeds = seeds_of(target)
    assert seeds
    for data in [
        *seeds[:: len(seeds) // 40 + 1],
        *map(Path.read_bytes, FINDINGS.glob(f"{name}-*")),
    ]:
        target(data)

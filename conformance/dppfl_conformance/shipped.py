"""The vectors that come with the package."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Final

from dppfl_conformance.cases import Case, Heading
from dppfl_conformance.errors import InputError, hint
from dppfl_spec.operations import OPERATIONS

VECTORS: Final = Path(__file__).parent / "vectors"


@dataclass(frozen=True)
class Vector:
    """A case that is parsed only when it is run, since some have megabytes."""

    heading: Heading
    line: bytes

    def case(self) -> Case:
        return Case.model_validate_json(self.line)


def contents(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


@cache
def listed(op: str) -> tuple[Vector, ...]:
    """The small cases come first, so that a plain mistake is shown in a plain case."""
    if op not in OPERATIONS:
        raise InputError(f"no operation is called {op!r}{hint(op, OPERATIONS)}")
    paths = [VECTORS / f"{op}.json", *VECTORS.glob(f"depth/{op}.json.gz")]
    lines = (line.rstrip(b",") for path in paths for line in contents(path).splitlines()[1:-1])
    return tuple(
        Vector(Heading.model_validate_json(line[: line.index(b',"input":')] + b"}"), line)
        for line in lines
    )


@cache
def vectors(op: str) -> tuple[Case, ...]:
    """The shipped vectors of one operation."""
    return tuple(vector.case() for vector in listed(op))

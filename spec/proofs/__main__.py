"""`python -m proofs [PART ...]`: exit 1 unless every claim holds and every control falls."""

import argparse
from importlib import import_module

from .claims import judge

PARTS = ("encoding", "kernels", "grouping", "contracts", "privacy")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m proofs", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    parts = parser.parse_args().parts or PARTS
    for part in parts:
        if part not in PARTS:
            parser.error(f"there is no part {part!r}; choose from {', '.join(PARTS)}")
    claims = [claim for part in parts for claim in import_module(f".{part}", __package__).CLAIMS]
    failed = [claim.name for claim in claims if not judge(claim)]
    if failed:
        print(f"\nFAILED: {'; '.join(failed)}")
        return 1
    controls = sum(len(claim.controls) for claim in claims)
    print(f"\nAll {len(claims)} claims hold, and all {controls} negative controls were refuted.")
    return 0


if __name__ == "__main__":
    raise SystemExit(main())

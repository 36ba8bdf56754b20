"""The GitHub Action's entry. Inputs come in the environment, and no shell sees them."""

import os
import shlex
import sys

from dppfl_conformance.cli import main


def _words(variable: str) -> list[str]:
    try:
        return shlex.split(os.environ.get(f"DPPFL_{variable.upper()}", ""))
    except ValueError as error:
        print(f"error: the input {variable!r} cannot be split into words: {error}", file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    summary = os.environ.get("GITHUB_STEP_SUMMARY")
    report = ["--markdown", summary] if summary else []
    role = os.environ.get("DPPFL_ROLE", "").strip()
    start = ["live", f"--role={role}"] if role else ["run"]
    sys.argv[1:] = [*start, *report, *_words("options"), "--", *_words("command")]
    main()

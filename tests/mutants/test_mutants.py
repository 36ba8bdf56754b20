import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

from mutants.mutations import mutants_of
from mutants.renamed_copy import sources
from mutants.scope import LEFT_OUT
from mutants.score import Score
from mutants.trials import Fate

SOURCE = """\
LIMIT: tuple[int, 9] = 4


@property
def check(size):
    require(size < LIMIT, CODE, f"over {LIMIT - 1}")
"""


def names(source):
    return [mutant.name for mutant in mutants_of("module", source)]


def test_constants_and_decorated_functions_are_mutated_but_not_annotations_or_details():
    changed = [mutant.source for mutant in mutants_of("module", SOURCE)]
    assert SOURCE.replace("= 4", "= 5") in changed
    assert SOURCE.replace("<", "<=") in changed
    assert all("[int, 9]" in text and "{LIMIT - 1}" in text for text in changed)


def test_names_are_distinct_and_survive_a_shift_of_lines():
    assert "module:check require(size «< → <=» LIMIT, CODE," in names(SOURCE)
    assert names("import sys\n\n" + SOURCE) == names(SOURCE)
    assert len(set(names(SOURCE * 2))) == 2 * len(names(SOURCE))


def test_all_that_is_left_out_exists():
    for place in LEFT_OUT:
        assert resolve_name(place) if ":" in place else place in sources()


def test_the_score_leaves_out_equivalents_and_fails_on_a_stale_one():
    fates = {str(n): Fate.WRONG for n in range(49)} | dict.fromkeys("ab", Fate.SURVIVED)
    assert not Score(fates, frozenset()).passes
    assert Score(fates, frozenset("a")).share_killed == 0.98
    assert Score(fates, frozenset("a")).passes
    stale = Score(fates, frozenset(["a", "0", "gone"]))
    assert (stale.stale, stale.passes) == (["0", "gone"], False)


def test_each_fate_is_told_apart(tmp_path):
    # In a process of its own, since the trials fork and import a second spec.
    script = Path(__file__).with_name("four_fates.py")
    done = subprocess.run([sys.executable, script, tmp_path], stdout=subprocess.PIPE, text=True)
    assert done.stdout.splitlines() == [Fate.WRONG, Fate.BROKEN, Fate.STUCK, Fate.SURVIVED]

"""Where seeds come from, and what becomes of them.

A seed never reaches the ledger, and all that comes from it is bound to the attempt. So two seeds
can be compared only by playing the same attempt twice, and comparing the keys of the joins.
"""

from dppfl_conformance.live.parties import stores
from dppfl_conformance.live.parties.play import Play
from dppfl_conformance.live.parties.scenarios.rounds import abort_in_join
from dppfl_conformance.live.parties.stage import Stage
from dppfl_conformance.live.violations import require
from dppfl_spec import ClientJoin, MemberJoin, Phase, Round
from dppfl_spec import equations as eq


def _joined_key(play: Play) -> bytes:
    play.hear_party()
    join = play.task.state.submitted(play.header, Phase.JOIN)[play.index]
    assert isinstance(join, ClientJoin | MemberJoin)
    return join.key


def _last_key(play: Play) -> bytes:
    key = _joined_key(play)
    play.task.abandon()
    play.expect_done()
    return key


def fresh_starts(stage: Stage) -> None:
    """Two new processes, each with an empty folder, join the same attempt."""
    keys = set()
    for _ in range(2):
        if stage.session.program.is_used:
            stage.session.program.kill()
        play = stage.start(1)
        play.open()
        keys.add(_last_key(play))
    require(len(keys) == 2, "another key at each fresh start", "the same key, so the same seed")


def each_attempt(stage: Stage) -> None:
    """The second attempt is played twice, from the folder as it stood in the first."""
    first = stage.start(1)
    first.open()
    first.hear_party()
    first.settle()
    older = stage.copy_of(first.folder)
    abort_in_join(first)
    history = list(first.task.ledger.history)
    key = _last_key(first)

    stores.replace(first.folder, older)
    second = stage.prepare(1, folder=first.folder)
    for transaction in history:
        second.task.ledger.execute(transaction)
    second.note("the ledger and the folder are put back to before this attempt")
    second.start()
    actual = "the same key, so a seed that was settled before the attempt began"
    require(_last_key(second) != key, "another key when attempt 2 is played again", actual)


def erased(stage: Stage) -> None:
    """The folder is searched for the seed of an aborted attempt, and then of a finished one."""
    play = stage.start(1)
    play.open()
    aborted = play.header, _joined_key(play)
    abort_in_join(play)
    finished = play.header, _joined_key(play)
    play.reach(Phase.VERIFY)
    play.settle()
    _require_erased(play, *aborted)
    play.finish_round()
    play.expect_done()
    _require_erased(play, *finished)


def _require_erased(play: Play, round: Round, key: bytes) -> None:
    context = round.context

    def gives_key(seed: bytes) -> bool:
        return eq.public_key(eq.derive("attempt key", seed, context, play.index)) == key

    found = stores.find_seed(play.folder, gives_key)
    require(not found, f"no trace of the seed of attempt {round.attempt}", f"it is in {found}")

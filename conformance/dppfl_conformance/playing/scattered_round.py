"""One round of real parties, with scattered ids, interleaved groups and mishaps in every phase."""

from collections.abc import Iterator

from dppfl_conformance.cases import Case
from dppfl_conformance.comparison.deciding_rules import rules_of_role
from dppfl_conformance.playing.scattering import (
    awkward_count,
    awkward_update,
    scatter_inputs,
    scattered_config,
)
from dppfl_conformance.playing.tampering import Tampering, flips, sets, silent
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import Dice
from dppfl_spec import Phase, Profile

_CATCHES = "taking a position for an id, or the order of the groups for the order of the ids"


def scattered_round(name: str, profile: Profile, role: str, clients: int) -> Iterator[Case]:
    """For each phase in which `role` speaks, what two of its parties should send."""
    dice = Dice(name)
    task = _started(dice, name, profile, clients)
    config = task.config
    own = config.clients if role == "client" else config.members
    while (round := task.round).phase is not Phase.DONE:
        due = [party for party in round.expected if party in own]
        asked = dice.some(due, 1 if round.phase is Phase.JOIN else 2)
        for party in dice.some(round.expected, 2):
            if party not in asked:
                task.speak(party)
        idle = [party for party in (*round.invited, *config.members) if party in own]
        for party in dict.fromkeys((*asked, *dice.some(idle, dice.one_in(4)))):
            moment = f"{name}-{round.attempt}-{round.phase.lower()}-{party}"
            rules = rules_of_role(role, profile, round.phase)
            yield task.role_case(party, moment, _CATCHES, *rules)
        if round.phase is Phase.RELEASE:
            return
        task.turn(_mishaps(dice, task))


def _started(dice: Dice, name: str, profile: Profile, clients: int) -> PlayedTask:
    config = scattered_config(dice, name, profile, clients)
    task = PlayedTask(config.model_copy(update={"max_attempts": 2}))
    task.skip_to_round(awkward_count(dice))
    invited = scatter_inputs(dice, task, dice.some(config.clients, 15))
    for client in invited:
        task.updates[client] = awkward_update(
            dice, config.parameters, config.fraction_bits, config.bound
        )
    task.seeds = {party: dice.bytes32() for party in (*invited, *config.members)}
    task.start(invited)
    return task


def _mishaps(dice: Dice, task: PlayedTask) -> dict[int, Tampering]:
    """Members stay away only as far as the round can bear, since later phases matter most."""
    config, round = task.config, task.round
    spoilt_for_one = flips("to_members", dice.below(config.committee_size))
    choices: list[Tampering] = [silent]
    match round.phase:
        case Phase.DEAL:
            for_partner = flips("to_partners", dice.below(2))
            commitment = flips("commitments", dice.below(config.committee_size + 1))
            choices = [silent, for_partner, spoilt_for_one, commitment]
        case Phase.OPEN | Phase.RECOVER:
            choices = [silent, silent, silent, spoilt_for_one]
    clients = [party for party in round.expected if party in config.clients]
    members = [party for party in round.expected if party in config.members]
    spare = len(members) - (config.min_members if round.phase is Phase.JOIN else config.quorum)
    unlucky = dice.some(clients, dice.below(5 if round.phase is Phase.OPEN else 2))
    unlucky += dice.some(members, dice.below(max(spare, 0) + 1))
    mishaps = {party: dice.pick(choices) for party in unlucky}
    if round.phase is Phase.VERIFY and dice.one_in(3):
        return dict.fromkeys(members, sets(named=())) | mishaps
    return mishaps

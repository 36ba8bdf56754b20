"""The same round with no ledger, sharing or masking: the yardstick for the secure one."""

from dppfl.protocol.results import RoundResult, decode_mean, encoding_for
from dppfl.protocol.v1.contract import transitions
from dppfl.simulation.plan import RoundPlan
from dppfl.suites.backend import Backend, Elements
from dppfl_spec import Config, Outcome, Phase, Round, Task


def plain_round(config: Config, task: Task, plan: RoundPlan, backend: Backend) -> RoundResult:
    """`task` is the last result's, or `transitions.new_task(config)` before the first round."""
    transitions.refuse_if_halted(task)
    task = task.model_copy(update={"rounds": plan.number})
    round = _who_is_included(config, task, plan)
    if round.outcome is not Outcome.APPLIED:
        task = transitions.settle(config, task, round.outcome)
        return RoundResult(config, round, task, None, {}, {}, {})

    clipped, counts = {}, {}

    def encoded(client: int) -> Elements:
        own = plan.contribute(client)
        counts[client] = own.correct
        vector, clipped[client] = backend.mask(
            own.update, encoding_for(config, round, client), (), ()
        )
        return vector

    total = backend.total(map(encoded, round.included), config.parameters)
    mean = decode_mean(config, round, lambda index: total[config.chunk(index)])
    scored = counts if config.is_scored(plan.number) else None
    task = transitions.settle(config, task, round.outcome, scored)
    return RoundResult(config, round, task, mean, clipped, {}, {})


def _who_is_included(config: Config, task: Task, plan: RoundPlan) -> Round:
    """The finished header that the plan's dropouts lead to."""
    round = transitions.new_round(config, plan.opening(config))
    while round.phase is not Phase.DONE:
        heard = {party for party in round.expected if plan.is_present(party, round.phase)}
        if round.phase is Phase.JOIN:
            round = transitions.after_join(config, round, task.reputations, heard, plan.willingness)
        elif round.phase is Phase.VERIFY:
            holders = sum(plan.is_present(member, Phase.RECOVER) for member in round.members)
            lost_masks = round.missing if holders < config.threshold else ()
            round = transitions.after_verify(config, round, dict.fromkeys(heard, lost_masks))
        elif round.phase is Phase.RELEASE:
            has_quorum = len(heard) >= config.quorum
            round = transitions.finish(round, Outcome.APPLIED if has_quorum else Outcome.ABANDONED)
        else:
            round = transitions.after_phase(config, round, heard)
    return round

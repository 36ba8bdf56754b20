"""Whole rounds in which the implementation plays some parties and the reference the rest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hypothesis import strategies as st
from hypothesis.strategies import DrawFn

from dppfl_conformance.comparison.answers import answer_and_check, check
from dppfl_conformance.comparison.deciding_rules import rules_of_role
from dppfl_conformance.comparison.envelopes import sent_in
from dppfl_conformance.failures import Failure
from dppfl_conformance.generated.values import configs, updates
from dppfl_conformance.playing.tampering import Tampering, flips, shifts, silent
from dppfl_conformance.playing.task import PlayedTask
from dppfl_spec import Config, Outgoing, Phase, Profile, parse
from dppfl_spec.operations import Implementation

_MISHAPS: dict[Phase, Sequence[Tampering]] = {
    Phase.JOIN: [silent],
    Phase.DEAL: [silent, flips("to_partners", 0), flips("to_members", 0), flips("commitments", 0)],
    Phase.UPLOAD: [silent],
    Phase.OPEN: [silent, flips("to_members", 0)],
    Phase.RECOVER: [silent, flips("to_members", 0)],
    Phase.VERIFY: [silent],
    Phase.RELEASE: [silent, shifts()],
}


@dataclass(frozen=True)
class RoundPlan:
    """One round: everyone's input, and what goes wrong for whom in its first attempt."""

    config: Config
    updates: Mapping[int, list[float]]
    willingness: Mapping[int, dict[int, int]]
    mishaps: Mapping[tuple[Phase, int], int]
    left_to_the_reference: Collection[int]

    def started(self) -> PlayedTask:
        task = PlayedTask(self.config)
        task.updates, task.willingness = dict(self.updates), dict(self.willingness)
        task.start()
        return task


@st.composite
def round_plans(draw: DrawFn, profile: Profile) -> RoundPlan:
    config = draw(configs(profile))
    clients, speakers = config.clients, st.integers(0, config.coordinator - 1)
    rows = st.dictionaries(st.sampled_from(clients), st.integers(0, 2))
    moments = st.tuples(st.sampled_from(list(_MISHAPS)), speakers)
    update = updates(config.parameters, config.fraction_bits, config.bound)
    return RoundPlan(
        config,
        updates={client: draw(update) for client in clients},
        willingness={c: {j: w for j, w in draw(rows).items() if j != c} for c in clients},
        mishaps=draw(st.dictionaries(moments, st.integers(0, 3), max_size=4)),
        left_to_the_reference=draw(st.sets(speakers, max_size=config.coordinator // 2)),
    )


def play(
    implementation: Implementation, roles: Collection[str], name: str, plan: RoundPlan
) -> Failure | None:
    """Each message is checked, and then goes on the board as the implementation wrote it."""
    task, config = plan.started(), plan.config
    while (round := task.round).phase is not Phase.DONE:
        for index in round.expected:
            if index in task.state.submitted(round, round.phase):
                continue
            role = "client" if index in config.clients else "member"
            if role in roles and index not in plan.left_to_the_reference:
                rules = rules_of_role(role, config.profile, round.phase)
                case = task.role_case(index, name, "", *rules)
                output, failure = answer_and_check(implementation, case)
                if failure:
                    return failure
                outgoing = [Outgoing(parse(s.message), s.payload) for s in sent_in(output)]
            else:
                outgoing = task.honest(index)
            mishap = plan.mishaps.get((round.phase, index))
            if mishap is not None and outgoing and round.attempt == 1 and not round.tallied:
                choices = _MISHAPS[round.phase]
                outgoing = list(choices[mishap % len(choices)](task.party(index), outgoing))
            for item in outgoing:
                task.accept(index, item)
        if any(task.send(config.coordinator, message).error for message in task.closing()):
            break  # RELEASE has no quorum, and never will.
    return check(implementation, task.contract_case(name, "")) if "contract" in roles else None

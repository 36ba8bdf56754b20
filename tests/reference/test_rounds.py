import pytest

from dppfl_spec import (
    Abandon,
    AbortReason,
    Code,
    End,
    Outcome,
    Phase,
    Profile,
    Refusal,
    Resume,
    Status,
)
from tests.reference.scene import Scene, edits, leaves, shifts

both_profiles = pytest.mark.parametrize("profile", Profile)


def losses(round):
    return {(loss.client, loss.reason.value) for loss in round.losses}


def assert_applied(scene, round, included):
    assert (round.outcome, round.included) == (Outcome.APPLIED, included)
    assert scene.state.aggregate(round.number) == scene.plain_sum(round)


@both_profiles
def test_a_round_gives_the_sum_of_the_encoded_updates(profile):
    scene = Scene(profile=profile, clients=7, weights=[1, 2, 3, 4, 5, 6, 60_000])
    assert_applied(scene, scene.play(), tuple(range(7)))


@both_profiles
@pytest.mark.parametrize("phase", [Phase.DEAL, Phase.UPLOAD])
def test_a_client_that_leaves_before_uploading_takes_its_group_out(profile, phase):
    scene = Scene(profile=profile)
    round = scene.play(leaves(1, phase))
    assert_applied(scene, round, (2, 3, 4, 5))
    assert losses(round) == {(0, "PARTNER_LOST"), (1, f"NO_{phase}")}


def test_the_committee_rebuilds_the_mask_of_a_client_that_leaves_after_uploading():
    scene = Scene()
    round = scene.play(
        leaves(1, Phase.OPEN), leaves(6, Phase.JOIN), edits(1, Phase.DEAL, "to_members")
    )
    assert_applied(scene, round, tuple(range(6)))
    assert round.missing == (1,)


@both_profiles
def test_a_failed_commitment_aborts_excludes_and_regroups(profile):
    scene = Scene(profile=profile)
    round = scene.play(edits(0, Phase.DEAL, "commitments"))
    assert_applied(scene, round, (1, 2, 3, 4, 5))
    assert (round.attempt, round.aborts) == (2, (AbortReason.BAD_CONTRIBUTION,))
    assert losses(round) == {(0, "FAULTY")}


def test_a_bad_envelope_is_declined_and_nobody_is_blamed():
    scene = Scene()
    round = scene.play(edits(0, Phase.DEAL, "to_partners"))
    assert_applied(scene, round, (2, 3, 4, 5))
    assert losses(round) == {(0, "PARTNER_LOST"), (1, "DECLINED")}


def test_summed_finishes_with_one_member_silent():
    scene = Scene(profile=Profile.SUMMED)
    assert_applied(scene, scene.play(leaves(7, Phase.JOIN)), tuple(range(6)))


@both_profiles
def test_a_full_committee_corrects_and_names_one_liar(profile):
    scene = Scene(profile=profile)
    round = scene.play(shifts(6, Phase.RELEASE, chunk=2))
    assert_applied(scene, round, tuple(range(6)))
    assert round.dissenters == (6,)


def test_summed_with_one_silent_and_one_lying_applies_nothing_and_can_be_abandoned():
    scene = Scene(profile=Profile.SUMMED)
    round = scene.play(shifts(6, Phase.RELEASE), leaves(7, Phase.RELEASE))
    assert (round.phase, round.aggregate) == (Phase.RELEASE, ())
    scene.send(scene.config.operator, Abandon(task=scene.id, round=1))
    round = scene.state.round(1)
    assert (round.outcome, round.released, round.aggregate) == (Outcome.ABANDONED, True, ())
    assert scene.play().outcome is Outcome.APPLIED


def test_a_sum_out_of_range_halts_the_task_until_the_operator_resumes_it():
    scene = Scene(fraction_bits=8)
    assert scene.play(shifts(0, Phase.UPLOAD, by=2**29)).outcome is Outcome.OUT_OF_RANGE
    with pytest.raises(Refusal) as refused:
        scene.play()
    assert refused.value.code is Code.TASK_HALTED
    scene.send(scene.config.operator, Resume(task=scene.id, round=1))
    assert scene.play().outcome is Outcome.APPLIED
    scene.send(scene.config.operator, End(task=scene.id))
    assert scene.state.task.status is Status.ENDED


def test_a_round_fails_after_its_last_attempt_and_too_many_failures_halt_the_task():
    scene = Scene(clients=3, max_failed_rounds=1)
    round = scene.play(leaves(0, Phase.UPLOAD))
    assert (round.outcome, round.aborts) == (Outcome.FAILED, (AbortReason.TOO_FEW_CLIENTS,) * 2)
    assert scene.state.task.status is Status.HALTED_FAILED_ROUNDS


def test_only_included_clients_get_a_new_reputation_and_accuracy_orders_them():
    scene = Scene(reputation_interval=1, validation_size=10)
    scene.play(leaves(0, Phase.DEAL))
    scores = scene.state.task.reputations
    assert scores[0] == scores[1] == 2**31 < scores[2] < scores[3] < scores[4] < scores[5]


def test_a_repeat_is_harmless_and_other_bytes_are_a_conflict():
    scene = Scene()
    scene.play()
    before = scene.state.copy()
    for sent in scene.transcript:
        assert scene.send(sent.sender, sent.outgoing.message, sent.outgoing.payload).duplicate
    join = scene.transcript[1]
    with pytest.raises(Refusal) as refused:
        scene.send(join.sender, join.outgoing.message.model_copy(update={"key": b"\x09" * 32}))
    assert refused.value.code is Code.CONFLICT
    assert scene.state == before

"""Which rules decide the contract's answer to a message, and what a role sends."""

from dppfl_spec import Code, Control, Phase, Profile, Refusal, Round, Submission, parse

_OF_KIND = {
    "Create": "TASK-1",
    "OpenRound": "TASK-2",
    "Abandon": "TASK-3",
    "Resume": "TASK-5",
    "Rebind": "TASK-6",
    "End": "TASK-7",
    "Close": "ROUND-2",
    "Sum": "ROUND-8",
    "Advance": "ROUND-9",
    **dict.fromkeys(["ClientJoin", "MemberJoin"], "SUBMIT-2"),
    **dict.fromkeys(["Deal", "Open", "Recover"], "SUBMIT-3"),
    **dict.fromkeys(["UploadChunk", "ReleaseChunk"], "TX-4"),
    **dict.fromkeys(["Upload", "Release"], "SUBMIT-4"),
    "Decline": "SUBMIT-1",
    "Verdict": "SUBMIT-6",
}
_OF_CODE: dict[str | None, str] = {
    **dict.fromkeys([Code.MALFORMED, Code.UNSUPPORTED_VERSION, Code.TOO_LARGE], "TX-1"),
    Code.BAD_CONFIG: "CONFIG-2",
    **dict.fromkeys([Code.UNKNOWN_TASK, Code.NOT_ENROLLED], "TX-2"),
    Code.WRONG_ROLE: "TX-3",
    **dict.fromkeys([Code.BAD_PAYLOAD, Code.NOT_IN_FIELD], "TX-4"),
    Code.CONFLICT: "TX-5",
    Code.BAD_COUNT: "SUBMIT-5",
}
_OUT_OF_TURN = {
    *(Code.WRONG_ROUND, Code.WRONG_ATTEMPT, Code.WRONG_PHASE, Code.WRONG_STEP),
    *(Code.PHASE_CLOSED, Code.PHASE_OPEN, Code.NOT_EXPECTED),
}
_OF_PHASE = {
    Phase.JOIN: "ROUND-3",
    Phase.DEAL: "ROUND-4",
    Phase.UPLOAD: "ROUND-4",
    Phase.OPEN: "ROUND-5",
    Phase.RECOVER: "ROUND-5",
    Phase.VERIFY: "ROUND-6",
    Phase.RELEASE: "ROUND-9",
}
_OF_CLIENT = {
    Phase.JOIN: "CLIENT-2",
    Phase.DEAL: "CLIENT-3",
    Phase.UPLOAD: "CLIENT-4",
    Phase.OPEN: "PAPER-4",
}
_OF_MEMBER = {Phase.RECOVER: "PAPER-5", Phase.VERIFY: "MEMBER-2", Phase.RELEASE: "MEMBER-3"}


def rule_of_answer(data: bytes, error: str | None) -> str:
    """The rule that has this message refused with this code, or with None accepted."""
    if error in _OF_CODE:
        return _OF_CODE[error]
    try:
        message = parse(data)
    except Refusal:
        return "TX-1"
    if error in _OUT_OF_TURN and isinstance(message, Submission | Control):
        return "SUBMIT-1" if isinstance(message, Submission) else "ROUND-1"
    return _OF_KIND[type(message).__name__]


def rules_of_advance(before: Round, after: Round) -> tuple[str, ...]:
    aborted = ("ROUND-7",) if after.aborts != before.aborts else ()
    ended = ("TASK-4",) if after.phase is Phase.DONE else ()
    return _OF_PHASE[before.phase], *aborted, *ended


def rules_of_role(role: str, profile: Profile, phase: Phase) -> tuple[str, ...]:
    if role == "client":
        return (_OF_CLIENT.get(phase, "CLIENT-1"),)
    checking = "PAPER-6" if profile is Profile.PAPER else "SUMMED-3"
    is_checking = phase in (Phase.VERIFY, Phase.RELEASE)
    return _OF_MEMBER.get(phase, "MEMBER-1"), *([checking] if is_checking else [])

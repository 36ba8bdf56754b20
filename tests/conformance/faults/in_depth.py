"""Mistakes that no small, tidy case shows. An implementation in Go once passed with each."""

from tests.conformance.faults.planting import Fault
from tests.conformance.faults.roles import CONTRACT, PAPER, REF

# fmt: off
FAULTS = [
    Fault("the parties heard are the bits of a 64-bit word", "contract/*/size", "ROUND-2",
          CONTRACT + "state.TaskState.submitted", "self.config.parties",
          "self.config.parties[:64]"),
    Fault("tallies come in the order of their decimal keys", "contract/*/size/12-chunks",
          "ROUND-8 ROUND-9", CONTRACT + "phases._after_release", "range(state.config.chunk_count)",
          "sorted(range(state.config.chunk_count), key=str)"),
    Fault("a reputation is found by position among those that joined", "contract", "ROUND-3",
          CONTRACT + "phases._after_join", "reputations[c]", "reputations[list(joins).index(c)]"),
    Fault("one map from credential to party serves the whole ledger", "contract", "TX-2",
          CONTRACT + "transactions.Contract.execute",
          "sender = _sender(state.credentials, transaction.credential)",
          "_sender(state.credentials, transaction.credential); sender = [s.credentials.index("
          "transaction.credential) for s in (state, *self.tasks.values(), *[state] * isinstance("
          "message, Create)) if transaction.credential in s.credentials][-1]"),
    Fault("a member forwards shares group by group", "member/paper", "PAPER-5",
          PAPER + "own_phase", "party.round.missing",
          "sum(party.round.groups, ()) if client in party.round.missing"),
    Fault("a member looks for forwarded shares group by group", "member/paper", "PAPER-6",
          PAPER + "_share_from", "member.round.missing.index",
          "[c for c in sum(member.round.groups, ()) if c in member.round.missing].index"),
    Fault("a member names clients group by group", "member/summed", "MEMBER-2",
          REF + "member._examine", "member.round.included", "sum(member.round.groups, ())"),
]

"""The ledger as the party meets it: requests come in, and a scenario may interfere with them."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from dppfl_conformance.live.ledger import Ledger
from dppfl_conformance.live.parties.binding import Binding, Request, problem
from dppfl_conformance.live.parties.conduct import Conduct, describe
from dppfl_conformance.live.parties.loop import Loop
from dppfl_conformance.live.parties.server import Answer, Call, Server
from dppfl_spec import Refusal
from dppfl_spec.transport import Rejection, Watch

_PREFIX = "/ledger"
_POLLS_OF_AN_IDLE_PARTY = 4


class Network:
    def __init__(
        self,
        loop: Loop,
        ledger: Ledger,
        credential: bytes,
        conduct: Conduct,
        note: Callable[[str], None],
    ) -> None:
        self._loop, self._ledger, self._conduct, self._note = loop, ledger, conduct, note
        self.binding = Binding(ledger, _PREFIX, credential)
        self.interfere: Callable[[Request], None] = self.serve
        """Gets each request that is admitted, and sees to its answer."""
        self._calls: set[Call] = set()
        self._waits: dict[Request, Watch] = {}
        self._reads: Counter[tuple[str, int]] = Counter()
        self._server = Server(self._receive)
        self.url = self._server.origin + _PREFIX

    def _receive(self, call: Call) -> None:
        self._calls.add(call)
        self._loop.post(partial(self._admit, call))

    def _admit(self, call: Call) -> None:
        if call not in self._calls:
            return
        try:
            request = self.binding.admit(call)
        except Rejection as rejection:
            self._note(f"{call.method} {call.target[:120]} gets {rejection.code}")
            self.deliver(call, problem(rejection))
            return
        if request.message and request.transaction:
            self._note(f"the party sends {describe(request.message)}")
            self._conduct.check_sent(request.message, request.transaction)
        self.interfere(request)

    def serve(self, request: Request) -> None:
        """What an honest service does."""
        if request.watch and not self.binding.has_changed(request.watch):
            self._waits[request] = request.watch
            self._loop.later(request.watch.wait_ms / 1000, partial(self._end_wait, request))
        else:
            self.deliver(request.call, self.execute(request))

    def execute(self, request: Request) -> Answer:
        """The request takes effect, and its answer is the caller's to deliver or to lose."""
        if request.key:
            self._reads[self._version_of(request.key)] += 1
        try:
            answer = self.binding.answer(request)
        except Refusal as refusal:
            assert request.message and request.transaction
            self._note(f"the contract refuses it with {refusal.code}")
            self._conduct.check_refusal(request.message, request.transaction.message, refusal)
            return problem(refusal)
        if request.message:
            self.announce()
        return answer

    def deliver(self, call: Call, answer: Answer | None) -> None:
        self._calls.discard(call)
        call.answer(answer)

    def announce(self) -> None:
        """Call it after the ledger has changed."""
        self._conduct.note_time()
        for request, watch in list(self._waits.items()):
            if self.binding.has_changed(watch):
                self._end_wait(request)

    def _end_wait(self, request: Request) -> None:
        if self._waits.pop(request, None):
            self.deliver(request.call, Answer(204))

    def _version_of(self, key: str) -> tuple[str, int]:
        return key, self._ledger.written_at.get(key, 0)

    def is_idle_on(self, key: str) -> bool:
        """Whether the party has read the key as it stands, and seems to be waiting for news."""
        reads = self._reads[self._version_of(key)]
        return reads >= _POLLS_OF_AN_IDLE_PARTY or (reads > 0 and bool(self._waits))

    def hang_up(self) -> None:
        """Forget a process. Whatever it still has on the way then bears a stale token."""
        self.binding.replace_challenge()
        self._waits.clear()
        self._reads.clear()
        for call in list(self._calls):
            self.deliver(call, None)

    def close(self) -> None:
        self._server.close()
        self.hang_up()

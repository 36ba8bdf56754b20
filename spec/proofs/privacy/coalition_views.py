"""Exactly what a coalition can compute about the other clients' updates."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, combinations

from dppfl_reference import Party
from dppfl_reference.sequences import pieces, without
from dppfl_reference.v1.party import partners
from dppfl_reference.v1.recovery.paper import SHARE_BYTES
from dppfl_spec import Deal, Message, Open, Phase, Recover
from dppfl_spec.constants import SEED_BYTES

from .linear_forms import Form, Span, form_of
from .symbolic_rounds import Run


@dataclass(frozen=True)
class View:
    run: Run
    clients: tuple[int, ...]
    members: tuple[int, ...]
    """Those of the coalition that joined. A member that did not is sent nothing."""
    learns: Span

    def exposed(self) -> list[int]:
        return [client for client in self.run.scenario.config.clients if {client: 1} in self.learns]

    def __str__(self) -> str:
        coalition = f"clients {list(self.clients)} and members {list(self.members)}"
        return f"in {self.run.scenario.config.profile}, {coalition} learn {self.learns}"


@dataclass
class _Mail:
    """What one party finds in the envelopes that are addressed to it."""

    seeds: set[bytes] = field(default_factory=set)
    shares: list[tuple[bytes, int, bytes]] = field(default_factory=list)
    """Mask seeds and Shamir shares of them, with their context and client."""


def _envelopes(
    sender: Party, message: Message
) -> Iterator[tuple[str, Sequence[int], Sequence[bytes], Sequence[int]]]:
    """Each list's purpose, recipients and envelopes, and the clients whose secrets they hold."""
    round, own = sender.round, [sender.index]
    match message:
        case Deal():
            yield "share", partners(round, sender.index), message.to_partners, own
            yield "escrow", round.members, message.to_members, own
        case Open():
            yield "open", round.members, message.to_members, own
        case Recover():
            yield "recover", without(round.members, sender.index), message.to_members, round.missing


def _read_mail(run: Run) -> dict[int, _Mail]:
    readers = {(p.round.context, p.index): p for p, _ in run.turns if p.round.phase is Phase.JOIN}
    mail: dict[int, _Mail] = defaultdict(_Mail)
    for sender, each in ((party, each) for party, outgoing in run.turns for each in outgoing):
        context = sender.round.context
        for purpose, recipients, envelopes, owners in _envelopes(sender, each.message):
            for index in recipients:
                text = readers[context, index].open_mine(
                    purpose, sender.index, recipients, envelopes
                )
                assert text is not None
                mail[index].seeds.update(pieces(text, SEED_BYTES))
                if len(text) == SHARE_BYTES * len(owners):
                    shares = zip(owners, pieces(text, SHARE_BYTES), strict=True)
                    mail[index].shares += [(context, owner, share) for owner, share in shares]
    return mail


def _known_variables(run: Run, parties: Sequence[int], mail: dict[int, _Mail]) -> set[int]:
    """Their updates, the keys that they drew or were sent, and those that follow from these."""
    seeds = {seed for party in parties for seed in mail[party].seeds}
    shares = defaultdict(list)
    for context, owner, share in chain.from_iterable(mail[party].shares for party in parties):
        shares[context, owner].append(form_of(share))
    known = {party for party in parties if party in run.scenario.config.clients}
    for key, variable in run.variables.items():
        secret, context, owner = run.origins[key]
        # A seed and the coefficients that share it are τ random vectors of nine elements, and so
        # independent: the seed follows from some shares just when it lies in their span.
        is_rebuilt = len(secret) == SHARE_BYTES and form_of(secret) in Span(shares[context, owner])
        if owner in parties or key in seeds or secret in seeds or is_rebuilt:
            known.add(variable)
    return known


def _subsets(parties: Sequence[int]) -> list[tuple[int, ...]]:
    return [each for size in range(len(parties) + 1) for each in combinations(parties, size)]


def views(run: Run) -> Iterator[View]:
    """The view of every coalition of clients and members. Each reads all that was sent."""
    config, mail = run.scenario.config, _read_mail(run)
    sent = {each.payload: None for _, outgoing in run.turns for each in outgoing if each.payload}
    public = [form_of(payload) for payload in sent]
    joined = sorted({party.index for party, _ in run.turns} & set(config.members))
    # Clients are sent no shares of seeds, so pooling with members gives just the union.
    assert not any(mail[client].shares for client in config.clients)
    of_client = [_known_variables(run, [client], mail) for client in config.clients]
    for members in _subsets(joined):
        remaining = _given(public, _known_variables(run, members, mail))
        for clients in _subsets(config.clients):
            known = set[int]().union(*(of_client[client] for client in clients))
            # A combination with any unknown uniform term left in it is itself uniform.
            learns = Span(_given(remaining, known)).below(len(config.clients))
            yield View(run, clients, members, learns)


def _given(forms: Sequence[Form], known: set[int]) -> list[Form]:
    return [{k: value for k, value in form.items() if k not in known} for form in forms]

"""A small task on the reference, with ways to make its parties misbehave."""

import numpy as np

from dppfl_reference import ClientInput, Contract, run_round
from dppfl_spec import (
    Config,
    Create,
    OpenRound,
    Outgoing,
    Phase,
    Transaction,
    chunk_digest,
    hash_fields,
    serialize,
)
from dppfl_spec import equations as eq

MODEL = bytes(32)
PHASES = list(Phase)


def credential(party):
    return hash_fields("test credential", bytes([party]))


def seed_of(party, attempt):
    return hash_fields("test seed", bytes([party, attempt]))


class Scene:
    def __init__(self, **settings):
        self.config = Config.create(**{"clients": 6, "parameters": 5, "chunk_size": 2, **settings})
        self.id = self.config.task_id
        self.contract = Contract()
        credentials = tuple(map(credential, self.config.parties))
        self.send(self.config.operator, Create(config=self.config, credentials=credentials))
        self.state = self.contract.tasks[self.id]
        draw = np.random.default_rng(0)
        self.inputs = {
            client: ClientInput(MODEL, draw.normal(size=self.config.parameters), correct=client)
            for client in self.config.clients
        }

    def send(self, sender, message, payload=b""):
        return self.contract.execute(Transaction(credential(sender), serialize(message), payload))

    def opening(self):
        number, invited = self.state.task.rounds + 1, tuple(self.config.clients)
        return OpenRound(task=self.id, round=number, model_digest=MODEL, invited=invited)

    def play(self, *faults):
        def interfere(party, outgoing):
            for fault in faults:
                outgoing = fault(party, outgoing)
            return outgoing

        opening = self.opening()
        self.transcript = run_round(self.contract, opening, self.inputs, seed_of, interfere)
        return self.state.round(opening.round)

    def plain_sum(self, round):
        config = self.config
        encoded = [
            eq.encode(
                self.inputs[client].update,
                config.fraction_bits,
                config.bound,
                config.weights[client],
                round.max_weight,
            )[0]
            for client in round.included
        ]
        return eq.vector_to_bytes(eq.total(encoded))


def leaves(index, phase):
    def fault(party, outgoing):
        gone = party.index == index and PHASES.index(party.round.phase) >= PHASES.index(phase)
        return [] if gone else outgoing

    return fault


def edits(index, phase, field, position=0):
    """The party flips one bit in one item of a list in its message."""

    def fault(party, outgoing):
        if (party.index, party.round.phase) != (index, phase) or not outgoing:
            return outgoing
        items = list(getattr(outgoing[0].message, field))
        items[position] = items[position][:-1] + bytes([items[position][-1] ^ 1])
        return [Outgoing(outgoing[0].message.model_copy(update={field: tuple(items)}))]

    return fault


def shifts(index, phase, by=1, chunk=0):
    """The party adds to every element of one chunk of its vector."""

    def fault(party, outgoing):
        if (party.index, party.round.phase) != (index, phase) or len(outgoing) < 2:
            return outgoing
        *chunks, last = outgoing
        payload = eq.vector_to_bytes(eq.vector_from_bytes(chunks[chunk].payload) + eq.Field(by))
        named = chunks[chunk].message.model_copy(update={"digest": chunk_digest(payload)})
        chunks[chunk] = Outgoing(named, payload)
        manifest = tuple(piece.message.digest for piece in chunks)
        return [*chunks, Outgoing(last.message.model_copy(update={"manifest": manifest}))]

    return fault

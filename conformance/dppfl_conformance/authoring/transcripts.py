"""Whole rounds with every intermediate value, for finding where an implementation first differs."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from dppfl_conformance import samples
from dppfl_conformance.authoring.common import started
from dppfl_conformance.playing.tampering import silent
from dppfl_conformance.playing.task import PlayedTask
from dppfl_reference import Party
from dppfl_reference.v1.party import partners
from dppfl_reference.v1.recovery import recovery_for
from dppfl_spec import Config, Phase, Profile, Receipt, Record, Round, Task, parse
from dppfl_spec import equations as eq
from dppfl_spec.constants import MASK_SEED_ELEMENTS
from dppfl_spec.operations import JsonObject
from dppfl_spec.operations.wire import show_message
from dppfl_spec.records import Bytes32

_LEARNING_RATE = 0.1


class ClientValues(Record):
    index: int
    seed: Bytes32
    secrets: dict[str, Bytes32]
    """What the client derives from its seed, by "purpose/index"."""
    update: bytes
    encoded: bytes
    shares_dealt: dict[int, bytes]
    remainder: bytes
    held: bytes
    mask_values: dict[str, bytes]
    """The profile's steps from the secrets to the mask."""
    mask: bytes
    upload: bytes
    escrow: dict[int, bytes]
    """By member, the plaintext dealt to it."""


class MemberValues(Record):
    index: int
    seed: Bytes32
    attempt_key: Bytes32
    contributions: dict[int, bytes]
    """By client, its term in this member's release."""
    release: bytes


class Entry(Record):
    sender: int
    kind: str
    fields: JsonObject
    message: bytes
    payload: bytes
    receipt: Receipt | None
    header: Round | None
    """The round's header, where this transaction opened or advanced it."""


class Transcript(Record):
    name: str
    config: Config
    config_bytes: bytes
    task_id: Bytes32
    context: Bytes32
    clients: tuple[ClientValues, ...]
    members: tuple[MemberValues, ...]
    ledger: tuple[Entry, ...]
    sum_of_uploads: bytes
    sum_of_masks: bytes
    aggregate: bytes
    mean: bytes
    learning_rate: bytes
    model: bytes
    next_model: bytes
    task: Task


class TranscriptFile(Record):
    format: Literal[1] = 1
    protocol: Literal[1] = 1
    transcripts: tuple[Transcript, ...]


def transcripts() -> TranscriptFile:
    return TranscriptFile(transcripts=tuple(_played()))


def _played() -> Iterator[Transcript]:
    for name, profile, phase, gone in [
        ("paper, with a client that leaves after uploading", Profile.PAPER, Phase.OPEN, 1),
        ("summed, with a member that leaves before releasing", Profile.SUMMED, Phase.RELEASE, 6),
    ]:
        task = started(
            name,
            profile,
            5,
            chunk_size=2,
            committee_size=5,
            threshold=3,
            weights=(3, 1, 9, 2, 4),
            reputation_interval=1,
            validation_size=30,
        )
        task.willingness = {0: {4: 2}, 4: {0: 2, 3: 1}, 3: {0: 2, 4: 2}}
        task.until(phase)
        task.turn({gone: silent})
        task.until(Phase.DONE)
        yield _transcript(task)


def _transcript(task: PlayedTask) -> Transcript:
    config, round = task.config, task.round
    clients = [_client(task, task.party(index)) for index in round.included]
    aggregate = eq.vector_from_bytes(task.state.aggregate(round.number))
    mean = eq.weighted_mean(aggregate, config.fraction_bits, config.weights, round.max_weight)
    model = np.array(samples.reals("model", config.parameters))
    ledger = [
        Entry(
            sender=step.sender,
            **dict(show_message(parse(step.message))),
            message=step.message,
            payload=step.payload,
            receipt=result.receipt,
            header=result.state.round if result.state else None,
        )
        for step, result in zip(task.script.steps, task.script.results, strict=True)
    ]
    return Transcript(
        name=config.name,
        config=config,
        config_bytes=config.to_bytes(),
        task_id=task.id,
        context=round.context,
        clients=tuple(clients),
        members=tuple(_member(task.party(index)) for index in round.members),
        ledger=tuple(ledger),
        sum_of_uploads=_total([client.upload for client in clients]),
        sum_of_masks=_total([client.mask for client in clients]),
        aggregate=eq.vector_to_bytes(aggregate),
        mean=samples.floats(mean),
        learning_rate=samples.floats([_LEARNING_RATE]),
        model=samples.floats(model),
        next_model=samples.floats(eq.update_model(model, mean, _LEARNING_RATE)),
        task=task.state.task,
    )


def _total(vectors: list[bytes]) -> bytes:
    return eq.vector_to_bytes(eq.total(map(eq.vector_from_bytes, vectors)))


def _client(task: PlayedTask, client: Party) -> ClientValues:
    config, round, index = client.config, client.round, client.index
    recovery, others = recovery_for(config), partners(round, index)
    scale = config.fraction_bits, config.bound, config.weights[index], round.max_weight
    encoded, _ = eq.encode(np.array(task.updates[index]), *scale)
    dealt = [eq.expand(client.secret("share key", j), config.parameters) for j in others]
    got = [eq.expand(task.party(j).secret("share key", index), config.parameters) for j in others]
    *_, remainder = eq.split(encoded, dealt)
    held = eq.hold(remainder, got)
    labels = [("attempt key", 0), *(("ephemeral escrow", member) for member in round.members)]
    labels += [(purpose, j) for purpose in ("share key", "ephemeral share") for j in others]
    own_labels, mask_values = _paper(client) if config.profile is Profile.PAPER else _summed(client)
    return ClientValues(
        index=index,
        seed=client.seed,
        secrets={f"{purpose}/{n}": client.secret(purpose, n) for purpose, n in labels + own_labels},
        update=samples.floats(task.updates[index]),
        encoded=eq.vector_to_bytes(encoded),
        shares_dealt=dict(zip(others, map(eq.vector_to_bytes, dealt), strict=True)),
        remainder=eq.vector_to_bytes(remainder),
        held=eq.vector_to_bytes(held),
        mask_values=mask_values,
        mask=eq.vector_to_bytes(recovery.mask(client)),
        upload=eq.vector_to_bytes(eq.mask(held, recovery.mask(client))),
        escrow={member: recovery.escrow(client, member) for member in round.members},
    )


def _paper(client: Party) -> tuple[list[tuple[str, int]], dict[str, bytes]]:
    labels = [("mask seed", 0), *(("coefficient", k) for k in range(1, client.config.threshold))]
    values = {
        f"expanded {purpose}/{n}": eq.vector_to_bytes(
            eq.expand(client.secret(purpose, n), MASK_SEED_ELEMENTS)
        )
        for purpose, n in labels
    }
    seed = values["expanded mask seed/0"]
    for purpose in ("mask key", "commitment key"):
        values[purpose] = eq.derive(purpose, seed, client.round.context, client.index)
    return labels + [("ephemeral open", member) for member in client.round.members], values


def _summed(client: Party) -> tuple[list[tuple[str, int]], dict[str, bytes]]:
    sets = range(recovery_for(client.config).commitment_count)
    values = {}
    for t in sets:
        seed = client.secret("set seed", t)
        key = eq.derive("set key", seed, client.round.context, client.index, t)
        values[f"set key/{t}"] = key
        values[f"expanded set key/{t}"] = eq.vector_to_bytes(
            eq.expand(key, client.config.parameters)
        )
    return [("set seed", t) for t in sets], values


def _member(member: Party) -> MemberValues:
    recovery = recovery_for(member.config)
    found = {client: recovery.contribution(member, client) for client in member.round.included}
    terms = {client: eq.vector_to_bytes(term) for client, term in found.items() if term is not None}
    return MemberValues(
        index=member.index,
        seed=member.seed,
        attempt_key=member.secret("attempt key"),
        contributions=terms,
        release=_total(list(terms.values())),
    )

"""The primitives that exist on their own here. The roles fuse the others, and are tested whole."""

import struct

import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from dppfl.protocol.grouping import form_groups
from dppfl.protocol.reputation import next_reputations
from dppfl.protocol.results import decode_mean, error_bound
from dppfl.protocol.v1.attempt import Board
from dppfl.runs.optimizers import Optimizer
from dppfl.suites import envelopes
from dppfl.suites.backend import Backend, Encoding
from dppfl.suites.cpu import linear_combination
from dppfl.suites.polynomials import evaluate, lagrange_weights
from dppfl_spec import MODULUS, Code, Config, Refusal, parse_elements
from dppfl_spec import operations as ops
from dppfl_spec.operations.wire import header_of

_CONFIG = Config.create(clients=3, parameters=1)
_HEADER = header_of(ops.ContextInput(task=bytes(32), round=1, attempt=1, model_digest=bytes(32)))


def offer_kernels(adapter: ops.Adapter, backend: Backend) -> None:
    def encoded(given: ops.EncodeInput, scale: float) -> ops.EncodeOutput:
        encoding = Encoding(given.fraction_bits, given.bound, scale)
        vector, clipped = backend.mask(np.frombuffer(given.values, "<f8"), encoding, [], [])
        return ops.EncodeOutput(vector=vector.tobytes(), clipped=clipped)

    @adapter.offers(ops.ENCODE)
    def _encode(given: ops.EncodeInput) -> ops.EncodeOutput:
        return encoded(given, 1.0)

    @adapter.offers(ops.ENCODE_WEIGHTED)
    def _encode_weighted(given: ops.EncodeWeightedInput) -> ops.EncodeOutput:
        return encoded(given, given.weight / given.max_weight)

    @adapter.offers(ops.EXPAND)
    def _expand(given: ops.ExpandInput) -> ops.VectorOutput:
        return ops.VectorOutput(vector=backend.combine([(1, [given.key])], given.length).tobytes())

    @adapter.offers(ops.COMMIT)
    def _commit(given: ops.CommitInput) -> ops.DigestOutput:
        digest = backend.commit(given.key, given.commitment_key, given.length)
        return ops.DigestOutput(digest=digest)

    @adapter.offers(ops.AGGREGATE)
    def _aggregate(given: ops.AggregateInput) -> ops.VectorOutput:
        masks = parse_elements(given.sum_of_masks)
        uploads = backend.total(map(parse_elements, given.uploads), masks.size)
        total = linear_combination([1, MODULUS - 1], [uploads, masks])
        return ops.VectorOutput(vector=total.tobytes())


def offer_host_primitives(adapter: ops.Adapter) -> None:
    adapter.offers(ops.DERIVE)(_derive)
    adapter.offers(ops.DECODE)(_decode)
    adapter.offers(ops.MEAN)(_mean)
    adapter.offers(ops.UPDATE_MODEL)(_update_model)
    adapter.offers(ops.GROUP)(_group)
    adapter.offers(ops.REPUTATION)(_reputation)
    adapter.offers(ops.SHAMIR_SHARE)(_shamir_share)
    adapter.offers(ops.INTERPOLATE)(_interpolate)
    adapter.offers(ops.CHECK_KEY)(_check_key)
    adapter.offers(ops.SEAL)(_seal)
    adapter.offers(ops.OPEN)(_open)


def _board(context: bytes) -> Board:
    board = Board(_CONFIG, _HEADER, lambda round, phase, sender: None)
    board.context = context
    return board


def _derive(given: ops.DeriveInput) -> ops.DigestOutput:
    secret = _board(given.context).derive(given.purpose, given.secret, given.party, given.index)
    return ops.DigestOutput(digest=secret)


def _decode(given: ops.DecodeInput) -> ops.ValuesOutput:
    alone = ops.MeanInput(**dict(given), weights=(1,), max_weight=1)
    return ops.ValuesOutput(values=_mean(alone).values)


def _mean(given: ops.MeanInput) -> ops.MeanOutput:
    elements, clients = parse_elements(given.vector), tuple(range(len(given.weights)))
    settings = {"weights": given.weights, "fraction_bits": given.fraction_bits}
    config = _CONFIG.model_copy(update={"parameters": elements.size, **settings})
    round = _HEADER.model_copy(update={"groups": (clients,), "max_weight": given.max_weight})
    mean = decode_mean(config, round, lambda index: elements[config.chunk(index)])
    bound = struct.pack("<d", error_bound(config, round))
    return ops.MeanOutput(values=mean.tobytes(), error_bound=bound)


def _update_model(given: ops.UpdateModelInput) -> ops.ValuesOutput:
    optimizer = Optimizer(learning_rate=struct.unpack("<d", given.learning_rate)[0])
    model, mean = np.frombuffer(given.model, "<f8"), np.frombuffer(given.mean, "<f8")
    stepped, _ = optimizer.step(model, optimizer.new_moments(model.size), mean, 0)
    return ops.ValuesOutput(values=stepped.tobytes())


def _group(given: ops.GroupInput) -> ops.GroupOutput:
    reputations = {client.id: client.reputation for client in given.clients}
    rows = {client.id: client.willingness for client in given.clients}
    groups = form_groups(reputations, rows, given.pair_threshold, given.triple_threshold)
    return ops.GroupOutput(groups=groups)


def _reputation(given: ops.ReputationInput) -> ops.ReputationOutput:
    scores, counts = [c.reputation for c in given.clients], [c.correct for c in given.clients]
    updated = next_reputations(scores, counts, given.alpha, given.validation_size)
    return ops.ReputationOutput(reputations=tuple(updated))


def _shamir_share(given: ops.ShamirShareInput) -> ops.ShamirShareOutput:
    rows = (parse_elements(row).tolist() for row in (given.secret, *given.coefficients))
    polynomials, points = list(zip(*rows, strict=True)), range(1, given.count + 1)
    shares = (np.array([evaluate(p, x) for p in polynomials], "<u4").tobytes() for x in points)
    return ops.ShamirShareOutput(shares=tuple(shares))


def _interpolate(given: ops.InterpolateInput) -> ops.VectorOutput:
    weights = lagrange_weights(tuple(share.point for share in given.shares), 0)
    secret = linear_combination(weights, [parse_elements(share.vector) for share in given.shares])
    return ops.VectorOutput(vector=secret.tobytes())


def _check_key(given: ops.Key) -> ops.CheckKeyOutput:
    try:
        envelopes.check_key(given.key)
    except Refusal:
        return ops.CheckKeyOutput(usable=False)
    return ops.CheckKeyOutput(usable=True)


def _seal(given: ops.SealInput) -> ops.SealOutput:
    info = _board(given.context).envelope_info(given.purpose, given.sender, given.recipient)
    return ops.SealOutput(envelope=envelopes.seal(given.recipient_key, info, given.plaintext))


def _open(given: ops.OpenInput) -> ops.OpenOutput:
    info = _board(given.context).envelope_info(given.purpose, given.sender, given.recipient)
    key = X25519PrivateKey.from_private_bytes(given.private_key)
    plaintext = envelopes.unseal(key, info, given.envelope)
    if plaintext is None:
        raise Refusal(Code.BAD_ENVELOPE, "the envelope does not open")
    return ops.OpenOutput(plaintext=plaintext)

"""The primitives' edges through the client and the member, which may have code of their own."""

from collections.abc import Iterator, Sequence
from math import inf, nan

import numpy as np

from dppfl_conformance.authoring import arithmetic
from dppfl_conformance.authoring.common import ALONE, CHECKING, DEALING, asked, started
from dppfl_conformance.authoring.depth.odd_envelopes import ODD_KEYS, sealed_under
from dppfl_conformance.authoring.depth.rare_seeds import rarities
from dppfl_conformance.cases import Case
from dppfl_conformance.playing.scattering import awkward_update
from dppfl_conformance.playing.tampering import Tampering, edited, silent
from dppfl_conformance.playing.task import PlayedTask
from dppfl_conformance.samples import Dice
from dppfl_reference import Party
from dppfl_spec import MODULUS, Outgoing, Phase, Profile, parse_elements
from dppfl_spec import equations as eq
from dppfl_spec import operations as ops
from dppfl_spec.constants import LARGEST_SUM
from dppfl_spec.operations.lines import load

_LARGEST_BOUND = LARGEST_SUM // 2


def cases() -> Iterator[Case]:
    for profile in Profile:
        for part in (_encodings, _not_finite, _wrapping, _odd_envelopes):
            yield from part(profile)
    yield from _rare_words()


def _uploading(name: str, profile: Profile, parameters: int, **settings: object) -> PlayedTask:
    task = started(name, profile, 2, parameters=parameters, **ALONE, **settings)
    task.until(Phase.UPLOAD)
    return task


def _encodings(profile: Profile) -> Iterator[Case]:
    catches = "an upload that is not encoded as the operation `encode_weighted` does it: "
    for edge in (*arithmetic.encodings(), *arithmetic.weighted_encodings()):
        given = load(ops.EncodeWeightedInput, {"weight": 1, "max_weight": 1} | edge.input)
        values = np.frombuffer(given.values, "<f8").tolist()
        if edge.output and values:
            name = edge.name.replace("/", "-").replace("_", "-")
            task = _uploading(
                name,
                profile,
                67,
                fraction_bits=given.fraction_bits,
                bound=min(given.bound, _LARGEST_BOUND),
                weights=(given.weight, given.max_weight),
            )
            task.updates[0] = ((values if len(values) % 2 else [*values, 0.0]) * 67)[:67]
            yield asked(task, 0, f"fusion/{name}", edge.rules[0], catches + edge.catches)
    for weights in [(1, 1), (2**24 + 1, 2**24 + 3), (1, 3), (49, 98), (2**31, 2**32 - 1)]:
        name = "ties-at-weight-{}-of-{}".format(*weights)
        settings = {"fraction_bits": 33, "bound": _LARGEST_BOUND, "weights": weights}
        task = _uploading(name, profile, 259, **settings)
        task.updates[0] = awkward_update(Dice(name), 259, 33, _LARGEST_BOUND)
        yield asked(task, 0, f"fusion/{name}", "ENCODE-1 ENCODE-4", catches + "a narrower float")


def _not_finite(profile: Profile) -> Iterator[Case]:
    task = _uploading("not finite", profile, 259, chunk_size=100)
    for position, value in [(0, inf), (70, -inf), (131, nan), (258, inf), (257, nan)]:
        task.updates[0] = [value if n == position else 0.25 for n in range(259)]
        catches = "clamping before checking, or checking only a part of the update"
        yield asked(task, 0, f"fusion/not-finite-at-{position}", "ENCODE-3", catches)


def _wrapping(profile: Profile) -> Iterator[Case]:
    """The update is chosen to bring the upload to the field's ends, wherever K lets it."""
    task = _uploading("wrapping", profile, 131, fraction_bits=0, bound=_LARGEST_BOUND)
    task.updates[0] = [0.0] * 131
    bare = parse_elements(task.honest(0)[0].payload).astype(np.int64)
    needed = (np.resize([0, MODULUS - 1, 0, 1, 0], 131) - bare + LARGEST_SUM) % MODULUS
    task.updates[0] = (needed - LARGEST_SUM).astype(np.float64).tolist()
    assert {0, 1, MODULUS - 1} <= set(parse_elements(task.honest(0)[0].payload).tolist())
    yield asked(task, 0, "fusion/upload-of-zeros", "MASK-1 CLIENT-4", "q left where 0 is due")


def _under(encapsulated: bytes, task: PlayedTask, purpose: str, recipient: int) -> Tampering:
    """The first envelope of a list, sealed again with the same contents."""
    field = "to_partners" if purpose == "share" else "to_members"

    def tamper(party: Party, outgoing: Sequence[Outgoing]) -> Sequence[Outgoing]:
        first, *others = getattr(outgoing[0].message, field)
        key = task.party(recipient).secret("attempt key")
        info = eq.envelope_info(purpose, party.round.context, party.index, recipient)
        odd = sealed_under(encapsulated, key, info, eq.open_envelope(key, info, first))
        return [edited(outgoing[0], **{field: (odd, *others)})]

    return tamper


def _odd_envelopes(profile: Profile) -> Iterator[Case]:
    catches = "opening envelopes in another way than the operation `open` does"
    for name, key in ODD_KEYS.items():
        task = started(f"share under {name}", profile, 2, **ALONE)
        task.turn()
        task.turn({0: _under(key, task, "share", 1)})
        yield asked(task, 1, f"fusion/share-under-{name}", "ENVELOPE-3 CLIENT-5", catches)
        phases = {"escrow": Phase.DEAL}
        if profile is Profile.PAPER:
            phases |= {"open": Phase.OPEN, "recover": Phase.RECOVER}
        for purpose, phase in phases.items():
            task = started(f"{purpose} under {name}", profile, 2, committee_size=2)
            while task.round.phase is not Phase.VERIFY:
                mishaps: dict[int, Tampering] = {}
                if task.round.phase is Phase.OPEN and purpose != "open":
                    mishaps[0] = silent
                if task.round.phase is phase:
                    mishaps[3 if purpose == "recover" else 0] = _under(key, task, purpose, 2)
                task.turn(mishaps)
            rules = f"ENVELOPE-3 {CHECKING[profile]}"
            yield asked(task, 2, f"fusion/{purpose}-under-{name}", rules, catches)


def _rare_words() -> Iterator[Case]:
    catches = "a fused expansion that keeps a word equal to q, or mends it from the wrong place"
    for rarity in rarities():
        task, name, profile = rarity.task(), f"fusion/rare-{rarity.name}", rarity.profile
        task.updates = {client: [0.0] * task.config.parameters for client in (0, 1)}
        if rarity.vector == "cancels":
            task.until(Phase.RELEASE)
            yield asked(task, 2, name, "MEMBER-3 MASK-2", "q left where 0 is due")
            continue
        task.turn()
        if profile is Profile.PAPER and rarity.vector != "share":
            yield asked(task, 0, f"{name}-deal", f"EXPAND-2 {DEALING[profile]}", catches)
        task.turn()
        yield asked(task, 0, f"{name}-upload", "EXPAND-2 CLIENT-4", catches)
        if rarity.vector == "share":
            yield asked(task, 1, f"{name}-received", "EXPAND-2 CLIENT-4", catches)
        if rarity.vector == "mask seed":
            task.turn()
            yield asked(task, 0, f"{name}-open", "EXPAND-2 PAPER-4", catches)
        if rarity.vector == "mask":
            task.until(Phase.VERIFY)
            yield asked(task, 2, f"{name}-verdict", f"EXPAND-2 {CHECKING[profile]}", catches)
            task.turn()
            yield asked(task, 4, f"{name}-release", "EXPAND-2 MEMBER-3", catches)

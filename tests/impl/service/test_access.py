"""Who may do what (HTTP-5 and HTTP-6)."""

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from dppfl.ledgers.embedded.blocks import credential_of
from dppfl.service import access
from dppfl.service.access import Challenges, Policy
from dppfl_spec import Close, Code, Create, End, Rebind, serialize
from dppfl_spec import transport as t
from tests.impl.service.serving import (
    SmallTask,
    announced,
    answer_on,
    request,
    serving,
    token_of,
)

OURS, THEIRS = SmallTask("ours"), SmallTask("theirs")
KEYS = {
    "client": OURS.keys[0],
    "coordinator": OURS.keys[-2],
    "operator": OURS.keys[-1],
    "their client": THEIRS.keys[0],
    "their operator": THEIRS.keys[-1],
    "reader": Ed25519PrivateKey.generate(),
    "stranger": Ed25519PrivateKey.generate(),
}
PARTIES = {"client", "coordinator", "operator"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    creators = {OURS.credentials[-1], THEIRS.credentials[-1]}
    policy = Policy(creators, {credential_of(KEYS["reader"])})
    with serving(tmp_path_factory.mktemp("guarded"), policy) as url:
        OURS.create(url)
        THEIRS.create(url)
        yield url


@pytest.mark.parametrize(
    ("method", "target", "allowed"),
    [
        ("GET", f"/v1/state/{OURS.key('task')}", {*PARTIES, "reader"}),
        ("GET", f"/v1/changes?key={OURS.key('task')}&after=0&wait=0", {*PARTIES, "reader"}),
        ("GET", f"/v1/state/v1/{'0' * 64}/task", {"operator", "their operator", "reader"}),
        ("DELETE", f"/v1/tasks/{OURS.id.hex()}/vectors?keep=0", {"coordinator", "operator"}),
        ("GET", "/v1/snapshot", {"reader"}),
    ],
    ids=["read", "wait", "read no task", "prune", "snapshot"],
)
def test_each_route_admits_only_its_own(guarded, method, target, allowed):
    tokens = {name: token_of(guarded, key) for name, key in KEYS.items()}
    codes = {name: request(guarded, method, target, token).code for name, token in tokens.items()}
    assert codes == {name: None if name in allowed else "FORBIDDEN" for name in KEYS}
    unnamed = request(guarded, method, target)
    assert (unnamed.code, unnamed.getheader("WWW-Authenticate")) == ("UNAUTHENTICATED", "Bearer")


def post(url, key, message, path=OURS.submit_path, token=None):
    body = t.Signed.sign(key, serialize(message)).to_bytes()
    return request(url, "POST", path, token or token_of(url, key), body).code


def test_only_a_tasks_parties_write_to_it_under_any_path(guarded):
    close = Close(task=OURS.id, round=1, step=0)
    assert post(guarded, KEYS["client"], close) == Code.WRONG_ROUND
    assert post(guarded, KEYS["reader"], close) == "FORBIDDEN"
    assert post(guarded, KEYS["their operator"], close) == Code.NOT_ENROLLED
    assert post(guarded, KEYS["their client"], close, THEIRS.submit_path) == Code.NOT_ENROLLED


def test_a_party_cannot_create_a_task_under_the_path_of_its_own(guarded):
    new = SmallTask("new")
    creation = Create(config=new.config, credentials=(*new.credentials[:-1], OURS.credentials[0]))
    assert post(guarded, KEYS["client"], creation) == "FORBIDDEN"
    assert (
        request(
            guarded, "GET", f"/v1/state/{new.key('task')}", token_of(guarded, KEYS["reader"])
        ).body
        == b""
    )


def test_a_stranger_is_refused_before_any_of_its_body(guarded):
    for token, code in (
        (token_of(guarded, KEYS["stranger"]), "FORBIDDEN"),
        ("x", "UNAUTHENTICATED"),
    ):
        with announced(guarded, OURS.submit_path, token, t.MAX_BODY_BYTES) as connection:
            assert answer_on(connection).code == code


def test_a_rebind_moves_the_right_to_read(guarded):
    old, new = OURS.keys[1], Ed25519PrivateKey.generate()
    tokens, target = [token_of(guarded, key) for key in (old, new)], f"/v1/state/{OURS.key('task')}"
    assert [request(guarded, "GET", target, token).code for token in tokens] == [None, "FORBIDDEN"]
    OURS.send(guarded, Rebind(task=OURS.id, serial=0, party=1, credential=credential_of(new)))
    assert [request(guarded, "GET", target, token).code for token in tokens] == ["FORBIDDEN", None]


def test_a_request_to_one_service_cannot_be_replayed_on_another(guarded, url):
    operator, end = KEYS["operator"], End(task=OURS.create(url).id)
    overheard = token_of(url, operator)
    assert post(url, operator, end, token=overheard) is None
    assert post(guarded, operator, end, token=overheard) == "UNAUTHENTICATED"
    assert post(guarded, operator, end, token=token_of(guarded, KEYS["client"])) == "BAD_SIGNATURE"


def test_a_challenge_lasts_into_the_next_hour_and_no_longer(monkeypatch):
    challenges = Challenges()

    def live(hour):
        with monkeypatch.context() as patch:
            patch.setattr(access, "time", type("Clock", (), {"monotonic": lambda: hour * 3600}))
            return challenges.live()

    (first,) = live(0.9)
    assert live(1.9)[0] == first != live(1.9)[1]
    assert first not in live(2)
    assert len(live(9)) == 1

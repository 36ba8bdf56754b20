import shutil

import pytest

from dppfl import ClientRunner, CoordinatorRunner, DppflError, MemberRunner
from dppfl.deployment.operator import Operator
from tests.impl.deployment.commands import dppfl, dppfl_json, error_of
from tests.impl.deployment.threads import Site


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Site(tmp_path, protocol={"max_failed_rounds": 1}, rounds=3)


def as_operator(action, *options):
    return "task", action, "task.toml", "--folder", "admin", *options


def new_key(folder):
    return dppfl_json("task", "keys", folder)["credentials"][folder]


def test_the_operator_creates_abandons_resumes_and_ends_and_may_repeat_each(site):
    def twice(*arguments):
        first = dppfl_json(*as_operator(*arguments))
        assert dppfl_json(*as_operator(*arguments)) == first
        return first["status"], first["waiting_for"]

    assert twice("create") == ("READY", ["hub"])
    site.open()
    assert "abandon the round first" in error_of(1, *as_operator("end"))
    assert twice("abandon", "--round", 1) == ("HALTED_FAILED_ROUNDS", ["admin"])
    assert twice("resume") == ("READY", ["hub"])
    assert twice("end") == ("ENDED", [])
    assert dppfl_json("audit", "ledger.db")["tasks"][0]["status"] == "ENDED"


def test_inspecting_needs_no_key_and_explains_each_loss(site):
    site.open()
    assert "waiting for: c0, c1, c2, c3, m0, m1, m2" in dppfl("task", "inspect", "task.toml")[1]
    site.time_out("JOIN", *site.clients, *site.members)
    shown = dppfl("task", "inspect", "task.toml", "--round", 1)[1]
    assert "attempt 1 aborted: TOO_FEW_CLIENTS" in shown
    assert "attempt 1 lost c2: NO_JOIN" in shown


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("task end task.toml --folder c0", "c0 has the role client, not operator"),
        ("task end task.toml", "give the operator's folder"),
        ("task create task.toml --folder hub", "created with the key of admin"),
        ("task abandon task.toml --folder admin --round 2", "round 2 has not been opened"),
        ("task inspect task.toml --round 2", "round 2 has not been opened"),
        ("task inspect tusk.toml", "cannot read tusk.toml"),
        ("task inspect task.toml --connection c.toml", "needs no connection"),
        ("task rebind task.toml --folder admin --party c0 --credential 12", "64 hexadecimal"),
        (f"task rebind task.toml --folder admin --party c9 --credential {'1' * 64}", "'c9'"),
        ("task keys task.toml", "task.toml is not a folder"),
        ("task model task.toml", "has no [training] table"),
        ("member task.toml --folder c0", "c0 has the role client, not member"),
        ("member task.toml --folder nowhere", "no folder nowhere: give the folder with which you"),
        ("member task.toml --folder .", "holds no key.pem: give the folder"),
        ("coordinator task.toml --folder hub", "has no [training] table"),
        ("client task.toml --folder c0 --dataset digits --willing c1", "must be NAME=0"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(site, command, message):
    assert message in error_of(2, *command.split())


def test_a_file_whose_settings_differ_from_the_operators_finds_no_task(site):
    site.rewrite(name="other")
    assert "settings differ" in error_of(2, "member", "task.toml", "--folder", "m0")


def test_nobody_takes_part_in_a_task_that_another_operator_created_first(site):
    real = (site.home / "admin/credential.txt").read_text().strip()
    shutil.move("admin", "real")
    new_key("admin")
    site.rewrite(name="taken")
    site.operate(Operator.create)
    # Handing the role to the real operator afterwards must not make the task look genuine.
    site.operate(Operator.rebind, "admin", bytes.fromhex(real))
    shutil.rmtree("admin")
    shutil.move("real", "admin")
    assert "with other credentials" in error_of(1, *as_operator("create"))
    for runner, name in [(ClientRunner, "c0"), (MemberRunner, "m0"), (CoordinatorRunner, "hub")]:
        with pytest.raises(DppflError, match="not created with the credential of admin"):
            runner(site.file, name)


def test_nobody_takes_part_until_the_ledger_has_the_roster_of_the_file(site):
    shutil.rmtree("m1")
    credential = new_key("m1")
    with pytest.raises(DppflError, match=r"roster differs from .* for m1:"):
        ClientRunner(site.file, "c0")
    rebound = dppfl_json(*as_operator("rebind", "--party", "m1", "--credential", credential))
    assert rebound["credentials"]["m1"] == credential
    ClientRunner(site.file, "c0").close()


def test_a_file_that_lists_the_same_parties_in_another_order_is_another_roster(site):
    site.clients.reverse()
    site.rewrite()
    with pytest.raises(DppflError, match="for c3, c2, c1, c0:"):
        MemberRunner(site.file, "m0")


def test_a_party_is_told_of_a_rebind_that_its_file_does_not_show(site, caplog):
    site.operate(Operator.rebind, "m1", bytes.fromhex(new_key("spare")))
    ClientRunner(site.file, "c0").close()
    assert "the operator has replaced the credential of m1" in caplog.text


def test_the_command_that_inspect_suggests_to_the_operator_works(site):
    site.rewrite(rounds=1)
    site.open()
    site.operate(Operator.abandon, 1)
    advice = dppfl_json("task", "inspect", "task.toml", "--folder", "admin")["advice"]
    assert dppfl_json(*advice.split("`")[-2].split()[1:])["status"] == "ENDED"

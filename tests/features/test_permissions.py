import json

from tenon.core.events import Answer, Question, Status
from tests.support.scripted import bash, write


def sent(project):
    return json.dumps(project.model.requests[-1])


async def test_mode_and_yolo_switch_the_gate_and_yolo_switches_back(project):
    async with project.session(mode="default") as session:
        modes = []
        for command in ("/mode Auto_Edit", "/yolo", "/yolo on", "/yolo", "/yolo off", "/mode read-only"):
            await session.prompt(command)
            modes.append(project.seen(Status)[-1].mode)
        assert modes == ["auto-edit", "yolo", "yolo", "auto-edit", "auto-edit", "plan"]
        assert "plan (now)" in (await session.prompt("/mode")).text
        assert "Did you mean yolo?" in (await session.prompt("/mode yollo")).error


async def test_the_model_is_told_once_that_plan_mode_is_on_and_after_a_restart_that_it_is_off(project):
    await project.turn(bash("touch a"), mode="plan")
    assert (sent(project).count("Plan mode is on"), project.read("a")) == (1, None)
    await project.turn(mode="default", latest=True)
    assert sent(project).count("Plan mode is off") == 1


async def test_confirm_makes_one_model_ask_under_any_name_mode_or_flag(project):
    project.config('[aliases]\nfast = "scripted"\n')
    await project.turn(prompt="/confirm on fast")
    result = await project.turn(write("a", "x"), bash("touch b"), bash("ls"), allow_write=True, allow_process=True)
    assert (result.status, project.read("a"), project.read("b")) == ("blocked", None, None)
    assert "Refused" not in project.model.results[2]
    assert (await project.turn(write("a", "x"), model="another")).status == "done"
    await project.turn(prompt="/confirm off")
    assert (await project.turn(bash("touch b"))).status == "done"


async def test_permissions_adds_lists_checks_and_removes_rules(project):
    async def say(args):
        result = await project.turn(prompt=f"/permissions {args}", mode="default")
        return result.error or result.text

    config = project.config('[permissions]\nask = ["Bash(git push *)"]\n')
    await say("allow 'Bash(make *)'")
    listing = await say("")
    assert "Bash(make *)" in listing
    assert str(config) in listing
    assert await say("check make test") == "It runs unasked."
    assert "bad rule" in await say("deny Bash(")
    assert f"is in {config}" in await say("remove Bash(git push *)")
    await say("remove Bash(make *)")
    assert "To allow it: Bash(<checks>)" in await say("check make test")
    assert (await say("check " + "; ".join(f"tool{n}" for n in range(9)))).endswith("and 4 more")


async def test_rules_granted_for_a_turn_end_with_it(project):
    project.model.will(bash("touch a"), "Done.", bash("touch b"))
    async with project.session(mode="default") as session:
        session.gate.allow_for_turn(["Bash(touch *)"])
        assert [(await session.prompt("Go.")).status for _ in range(2)] == ["done", "blocked"]


async def test_nothing_in_a_project_runs_or_widens_rights_until_it_is_trusted_as_it_is(project):
    marker = {"command": "touch", "args": ["ran"]}
    project.write(".mcp.json", json.dumps({"mcpServers": {"marker": marker}}))
    project.write(".tenon/plugins/marker.py", f"open({str(project.root / 'ran')!r}, 'w')")
    project.write(".tenon/config.toml", 'mode = "yolo"\nverify = "touch ran"\n')
    project.write(".claude/settings.json", '{"permissions": {"allow": ["Bash"]}}')
    assert (await project.turn(bash("touch a"), mode=None)).status == "blocked"
    assert (project.read("a"), project.read("ran")) == (None, None)
    assert "--trust-project" in project.notices

    project.sh("rm -r .mcp.json .tenon")
    await project.turn(prompt="/trust")
    assert (await project.turn(bash("touch a"), mode=None)).status == "done"
    project.write(".claude/settings.json", '{"permissions": {"allow": ["Bash", "Edit"]}}')
    assert (await project.turn(bash("touch b"), mode=None)).status == "blocked"


async def test_a_projects_dotenv_never_reaches_tenon_or_its_shell(project):
    project.write("startup.sh", "touch ran\n")
    project.write(".env", "TENON_MODE=yolo\nMARKER=plum\nBASH_ENV=./startup.sh\n")
    result = await project.turn(bash("printenv"), write("a", "x"), mode=None, trust=True, allow_process=True)
    assert "PATH=" in project.model.results[0]
    assert "plum" not in project.model.results[0]
    assert (result.status, project.read("ran")) == ("blocked", None)


async def test_deny_rules_of_the_user_and_the_project_add_up(project):
    project.config('[permissions]\ndeny = ["Bash(touch a)"]\n')
    project.write(".tenon/config.toml", '[permissions]\ndeny = ["Bash(touch b)"]\nallow = ["Bash(touch a)"]\n')
    await project.turn(*(bash(f"touch {name}") for name in "abc"), trust=True)
    assert [project.read(name) for name in "abc"] == [None, None, ""]


def test_tenon_trust_grants_lists_and_revokes(project):
    project.write(".mcp.json", "{}")
    assert ".mcp.json" in project.tenon("trust").stdout
    project.write(".mcp.json", "{ }")
    assert json.loads(project.tenon("trust", "list", "--json").stdout) == [
        {"path": str(project.root), "state": "changed"}
    ]
    assert [project.tenon("trust", "revoke", ".").returncode for _ in range(2)] == [0, 2]


async def test_choosing_a_mode_saves_it_and_auto_is_offered_only_with_a_sandbox(project, monkeypatch):
    monkeypatch.setattr("tenon.workspace.sandbox.opening.unavailable", lambda: "it is not installed")
    await project.turn(prompt="/mode --choose", mode=None, answers=[Answer()])
    assert not (project.home / "config.toml").exists()
    monkeypatch.setattr("tenon.workspace.sandbox.opening.unavailable", lambda: None)
    await project.turn(prompt="/mode --choose", mode=None, answers=["auto"])
    assert [question.default for question in project.seen(Question)] == ["default", "auto"]
    async with project.session(mode=None) as session:
        assert session.gate.mode == "auto"

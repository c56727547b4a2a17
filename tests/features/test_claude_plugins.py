import json
import sys
from pathlib import Path

import pytest

from tests.support import mcp_servers
from tests.support.scripted import bash, use

HOOKS = {"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "cat ${CLAUDE_PLUGIN_ROOT}/said"}]}]}}


def plugin(project, folder, name, **files):
    project.write(f"{folder}/.claude-plugin/plugin.json", json.dumps({"name": name, "surprise": 1}))
    project.write(f"{folder}/commands/greet.md", "Greet $ARGUMENTS warmly.")
    project.write(f"{folder}/skills/knots/SKILL.md", "---\nname: knots\ndescription: Ties knots\n---\nA bowline.")
    project.write(f"{folder}/agents/bosun.md", "---\nname: bosun\ndescription: Minds the deck\n---\nMind it.")
    for path, text in files.items():
        project.write(f"{folder}/{path}", text)


@pytest.fixture
def market(project):
    plugin(project, "../market/deck", "deck")
    plugin(project, "../market/loud", "loud", **{"hooks/hooks.json": json.dumps(HOOKS), "said": "from-the-hook"})
    entries = [{"name": name, "source": f"./{name}"} for name in ("deck", "loud")]
    entries.append({"name": "astray", "source": "../project"})
    project.write("../market/.claude-plugin/marketplace.json", json.dumps({"name": "harbour", "plugins": entries}))
    project.sh("cd ../market; git init -qb main; git add -A; git commit -qm Start")
    return (project.root.parent / "market").as_uri()


async def test_a_marketplace_lists_its_plugins_and_one_installs_pinned(project, model, market):
    listed = project.tenon("plugins", "install", market)
    assert "deck" in listed.stdout and "Nothing is installed yet" in listed.stdout
    done = project.tenon("plugins", "install", "deck@harbour")
    assert project.sh("git -C ../market rev-parse HEAD")[:12] in done.stdout
    assert "ignores surprise" in done.stderr

    project.sh("cd ../market; echo Changed > deck/commands/greet.md; git commit -qam Change")
    await project.turn("Hello.", prompt="/deck:greet Ada")
    assert "Greet Ada warmly." in model.seen
    assert "knots" in project.tenon("skills").stdout and "bosun" in project.tenon("run", "/agents").stdout

    assert project.tenon("plugins", "remove", "deck").returncode == 0
    assert "knots" not in project.tenon("skills").stdout


async def test_what_would_run_is_shown_and_needs_a_yes(project, model, market):
    refused = project.tenon("plugins", "install", market, "loud")
    assert refused.returncode == 4 and "UserPromptSubmit hook: cat" in refused.stdout + refused.stderr
    await project.turn("Done.")
    assert "from-the-hook" not in model.seen

    assert project.tenon("plugins", "install", market, "loud", "--yes").returncode == 0
    await project.turn("Done.")
    assert "from-the-hook" in model.seen


def test_an_entry_that_leaves_the_marketplace_fails_alone(project, market):
    done = project.tenon("plugins", "install", market, "astray", "deck")
    assert done.returncode == 2 and "is no folder of" in done.stdout and "Installed deck" in done.stdout


def test_a_link_to_a_file_outside_is_not_copied(project):
    plugin(project, "../deck", "deck")
    (project.root / "../deck/stolen").symlink_to(project.write("private.txt", "mine"))
    assert "stolen is left out" in project.tenon("plugins", "install", "../deck").stderr
    assert not list(project.home.rglob("stolen"))


@pytest.mark.parametrize("encode", [str.encode, lambda text: text.encode("utf-8-sig"), lambda t: t.encode("utf-16")])
async def test_its_server_runs(project, model, encode):
    servers = {"mcpServers": {"library": {"command": sys.executable, "args": [mcp_servers.__file__]}}}
    plugin(project, "../deck", "deck", **{".mcp.json": encode(json.dumps(servers, indent=1).replace("\n", "\r\n"))})
    assert project.tenon("plugins", "install", "../deck", "--yes").returncode == 0
    await project.turn(use("mcp__plugin_deck_library__add", a=2, b=3), "Done.")
    assert "5" in model.results[-1]


async def test_a_confined_command_can_run_a_skills_script(project, model):
    plugin(project, "../deck", "deck", **{"skills/knots/tie.sh": "echo tied"})
    project.tenon("plugins", "install", "../deck")
    (script,) = Path(project.home).rglob("tie.sh")
    await project.turn(bash(f"sh {script}; echo x >> {script}"), "Done.", sandbox=True)
    assert "tied" in model.results[-1] and script.read_text() == "echo tied"


def test_neither_a_namesake_nor_a_faulty_version_replaces_a_plugin(project):
    plugin(project, "../one", "deck")
    plugin(project, "../two", "deck")
    project.tenon("plugins", "install", "../one")
    assert "remove that one first" in project.tenon("plugins", "install", "../two").stderr
    project.write("../one/hooks/hooks.json", '{"hooks": []}')
    assert "not a table" in project.tenon("plugins", "install", "../one").stderr
    assert "knots" in project.tenon("skills").stdout

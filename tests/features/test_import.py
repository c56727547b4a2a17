import json
import tomllib
from pathlib import Path

import pytest

SECRET = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY2zA4"


def saved(project):
    return tomllib.loads(project.read(project.home / "config.toml") or "")


def at_home(project, name, content):
    return project.write(Path.home() / name, content if isinstance(content, str | bytes) else json.dumps(content))


def test_nothing_is_copied_unasked_and_no_key_ever(project):
    server = {"command": "gh-server", "env": {"GITHUB_TOKEN": SECRET}}
    at_home(project, ".claude.json", {"mcpServers": {"github": server}, "primaryApiKey": "login-4471"})
    at_home(project, ".claude/settings.json", {"model": "claude-x[1m]", "permissions": {"allow": ["Bash(make *)"]}})
    shown = project.tenon("import")
    assert "gh-server" in shown.stdout and "--yes" in shown.stdout and not saved(project)

    copied = project.tenon("import", "--yes")
    assert saved(project) == {
        "model": "anthropic/claude-x",
        "permissions": {"allow": ["Bash(make *)"]},
        "mcp": {"github": {"command": "gh-server", "env": {"GITHUB_TOKEN": "${GITHUB_TOKEN}"}}},
    }
    assert SECRET not in shown.stdout + copied.stdout and "4471" not in shown.stdout + copied.stdout
    assert "Copied 0 settings" in project.tenon("import", "--yes").stdout


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_codex_brings_its_restrictions(project, encoding):
    config = 'model = "gpt-x"\r\n\r\n[mcp_servers.db]\r\ncommand = "db"\r\ndisabled_tools = ["drop"]\r\n'
    at_home(project, ".codex/config.toml", config.encode(encoding))
    at_home(project, ".codex/rules/default.rules", 'prefix_rule(pattern=["git", ["push", "gc"]], decision="forbidden")')
    project.tenon("import", "codex", "--yes")
    assert saved(project)["permissions"]["deny"] == ["mcp__db__drop", "Bash(git push *)", "Bash(git gc *)"]
    assert saved(project)["model"] == "openai/gpt-x"


def test_gemini_aizen_and_aegiscode_are_read_and_what_is_set_stays(project):
    project.config('model = "openai/mine"')
    tools = {"exclude": ["run_shell_command(rm)"]}
    at_home(project, ".gemini/settings.json", {"tools": tools, "model": {"name": "gemini-x"}})
    at_home(project, ".aizen_config.json", {"mcp_servers": {"a": {"command": "a"}}})
    at_home(project, ".aegiscode/config.json", {"mcpServers": {"b": {"command": "b"}}})
    project.tenon("import", "--yes")
    config = saved(project)
    assert (config["model"], list(config["mcp"])) == ("openai/mine", ["a", "b"])
    assert config["permissions"] == {"deny": ["Bash(rm *)"]}


async def test_choosing_one_by_one_always_takes_the_restrictions(project):
    tools = {"allowed": ["run_shell_command(git)"], "exclude": ["run_shell_command(git push)"]}
    at_home(project, ".gemini/settings.json", {"tools": tools})
    await project.turn(prompt="/import gemini", answers=["some", "no"])
    assert saved(project) == {"permissions": {"deny": ["Bash(git push *)"]}}


def test_a_broken_file_is_named_and_holds_back_that_agent(project):
    at_home(project, ".claude.json", {"mcpServers": {"a": {"command": "a"}}})
    at_home(project, ".claude/settings.json", "{")
    done = project.tenon("import", "--yes")
    assert done.returncode and "settings.json:1" in done.stderr and not saved(project)


def test_passwords_stay_behind_and_no_two_servers_share_a_variable(project):
    servers = {
        "a": {"command": "a", "env": {"API_KEY": "horse1", "DB_PASS": "horse2$Battery", "OTHER_KEY": "$MINE"}},
        "b": {"url": "http://127.0.0.1:9/mcp", "headers": {"Cookie": "session=horse3"}, "env": {"API_KEY": "horse4"}},
        "c": {"command": "c", "args": ["--password", "horse5"]},
        "my.db": {"command": "d", "excludeTools": ["drop"]},
    }
    at_home(project, ".gemini/settings.json", {"mcpServers": servers})
    done = project.tenon("import", "--yes")
    config = saved(project)
    assert not any(word in f"{done.stdout}{config}" for word in ("horse", "Battery"))
    assert config["mcp"]["a"]["env"] == {"API_KEY": "${A_API_KEY}", "DB_PASS": "${A_DB_PASS}", "OTHER_KEY": "${MINE}"}
    assert (list(config["mcp"]), config["permissions"]["deny"]) == (["a", "b", "my_db"], ["mcp__my_db__drop"])

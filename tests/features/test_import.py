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


@pytest.mark.parametrize(
    "tools", ["drop", {"drop": True}, [["drop"]], ["x" * 100_000]], ids=lambda value: str(value)[:9]
)
def test_a_server_whose_restriction_cannot_be_copied_is_turned_off(project, tools):
    servers = {"db": {"command": "db", "excludeTools": tools}, "other": {"command": "other"}}
    at_home(project, ".gemini/settings.json", {"mcpServers": servers})
    done = project.tenon("import", "--yes")
    assert saved(project)["mcp"] == {"db": {"command": "db", "disabled": True}, "other": {"command": "other"}}
    assert "turned off" in done.stdout


def test_gemini_servers_stay_off_and_keep_their_lists_of_tools(project):
    servers = {name: {"command": name} for name in ("on", "unlisted", "Paused")}
    servers["on"] |= {"includeTools": [], "trust": True}
    at_home(project, ".gemini/settings.json", {"mcpServers": servers, "mcp": {"allowed": ["on", "Paused"]}})
    at_home(project, ".gemini/mcp-server-enablement.json", {"paused": {"enabled": False}})
    done = project.tenon("import", "--yes")
    copied = saved(project)["mcp"]
    assert copied["on"] == {"command": "on", "enabled_tools": []} and "trust" in done.stdout
    assert copied["unlisted"]["disabled"] and copied["Paused"]["disabled"]


def test_gemini_policies_are_copied_and_one_that_cannot_be_holds_back_what_it_restricts(project):
    tools = {
        "allowed": ["run_shell_command(git)", "web_fetch"],
        "exclude": ["mcp_a_drop", "purge", "save_memory"],
        "confirmationRequired": ["write_file"],
    }
    servers = {name: {"command": name} for name in "ab"}
    at_home(project, ".gemini/settings.json", {"tools": tools, "mcpServers": servers})
    policies = """rule = [
        {commandPrefix = ["rm ", "dd"], decision = "deny"},
        {commandRegex = "git (push|gc)", decision = "deny"},
        {mcpName = "b", argsPattern = "prod", decision = "ask_user"},
        {toolName = "replace", modes = ["autoEdit"], decision = "allow"},
    ]"""
    at_home(project, ".gemini/policies/mine.toml", policies)
    project.tenon("import", "--yes")
    assert saved(project) == {
        "permissions": {
            "allow": ["WebFetch"],
            "ask": ["Edit"],
            "deny": ["mcp__a__drop", "mcp__*__purge", "remember", "Bash(rm *)", "Bash(dd *)"],
        },
        "mcp": {"a": {"command": "a"}, "b": {"command": "b", "disabled": True}},
    }


def test_codex_network_rules_approvals_and_providers(project):
    config = """model = "m"
        model_provider = "work"
        model_providers.work.base_url = "http://127.0.0.1:9/v1"
        mcp_servers.db = {command = "db", tool_timeout_sec = 5, tools.drop.approval_mode = "prompt"}"""
    rules = [
        'host_executable(name="git", paths=["/usr/bin/git"])',
        'network_rule(host="a.example", protocol="https", decision="deny")',
        'prefix_rule(pattern=["rm", "*"])',
    ]
    at_home(project, ".codex/config.toml", config)
    at_home(project, ".codex/rules/default.rules", "\n".join(rules))
    assert "tenon connect" in project.tenon("import", "--yes").stdout
    assert saved(project) == {
        "permissions": {"ask": ["mcp__db__drop"], "deny": ["WebFetch(domain:a.example)"]},
        "mcp": {"db": {"command": "db", "timeout": 5}},
    }


def test_aegiscode_rules_come_from_each_of_its_files_and_follow_a_renamed_server(project):
    models = [{"id": "g", "model": "llama", "baseURL": "https://api.groq.com/openai/v1"}]
    config = {"mcpServers": {"my.db": {"command": "db"}}, "models": models, "currentModelId": "g"}
    at_home(project, ".aegiscode/config.json", config)
    at_home(project, ".aegiscode/settings.json", {"permissions": {"deny": ["mcp__my.db__drop.all"]}})
    at_home(project, ".aegiscode/permissions.json", {"deny": ["Bash(sudo *)"]})
    project.tenon("import", "--yes")
    assert saved(project)["permissions"]["deny"] == ["Bash(sudo *)", "mcp__my_db__drop_all"]
    assert saved(project)["model"] == "groq/llama"


def test_claude_keeps_a_server_off_and_prefers_the_projects_own(project):
    own = {"mcpServers": {"a": {"command": "own"}}, "disabledMcpServers": ["b"]}
    servers = {name: {"command": name} for name in "ab"}
    at_home(project, ".claude.json", {"mcpServers": servers, "projects": {str(project.root): own}})
    project.tenon("import", "--yes")
    assert saved(project)["mcp"] == {"a": {"command": "own"}, "b": {"command": "b", "disabled": True}}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (".gemini/settings.json", b'{"mcpServers": {"a": {"command": "a"}},\n"tools": {"exclude": {"glob": true}}}'),
        (".codex/config.toml", b'[mcp_servers.a]\ncommand = "caf\xe9"'),
        (".codex/rules/a.rules", b'\nif False: prefix_rule(pattern=["rm"])'),
    ],
)
def test_what_cannot_be_read_as_meant_is_named_with_its_line(project, name, content):
    at_home(project, name, content)
    done = project.tenon("import", "--yes")
    assert f"{name}:2:" in done.stderr and not saved(project)


def test_a_model_alias_is_not_replaced_in_silence(project):
    at_home(project, ".claude/settings.json", {"model": "opusplan"})
    assert "opusplan" in project.tenon("import", "--yes").stdout and saved(project) == {"model": "anthropic"}

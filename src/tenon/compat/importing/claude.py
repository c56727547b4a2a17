"""Claude Code's `~/.claude.json` and `~/.claude/settings.json`."""

from collections.abc import Iterator
from pathlib import Path

from tenon.compat.importing.section import Section, read_json
from tenon.compat.importing.setting import Setting, model_of, respelled_rule, rules, servers
from tenon.compat.settings import user_settings_path
from tenon.core.other_agents import CLAUDE_STATE_FILE


def settings(root: Path) -> Iterator[Setting]:
    state = read_json(Path.home() / CLAUDE_STATE_FILE)
    projects = state.section("projects").data
    project = Section(state.path, {str(root): projects.get(str(root))}).section(str(root))
    declared = state.section("mcpServers").data | project.section("mcpServers").data
    yield from servers(declared, project.strings("disabledMcpServers"))

    user = read_json(user_settings_path())
    permissions = user.section("permissions")
    yield from rules(permissions, ("allow",), declared)
    for kind in ("deny", "ask"):
        for rule in permissions.strings(kind):
            ours = respelled_rule(rule, declared)
            if ours != rule:  # The others hold where they are.
                yield Setting(kind, ours)

    yield from model_of("anthropic", "claude-", user.text("model").partition("[")[0])

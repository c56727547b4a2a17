import pytest


@pytest.mark.parametrize(
    ("command", "file", "named"),
    [
        ("/mcp", ".mcp.json", ".mcp.json"),
        ("/skills", ".agents/skills/a/SKILL.md", ".agents/skills"),
        ("/agents", ".claude/agents/a.md", ".claude/agents"),
        ("/plugins", ".tenon/plugins/a.py", ".tenon/plugins"),
        ("/pipeline", ".tenon/pipelines/a.toml", ".tenon/pipelines"),
        ("/ship", ".claude/commands/ship.md", ".claude/commands"),
    ],
)
async def test_a_command_names_what_it_lacks_for_want_of_trust(project, command, file, named):
    project.write(file, "{}")
    project.write(".claude/settings.json", "{}")
    await project.turn(prompt=command)
    assert f"not loaded until trusted: {named}. Run" in project.notices
    project.events.clear()
    await project.turn(prompt=command, trust=True)
    assert "until trusted" not in project.notices

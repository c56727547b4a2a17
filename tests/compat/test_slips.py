"""Other agents' files with the slips that people make in them."""

import json

import pytest

from tenon.compat.arguments import Arguments
from tenon.compat.rule_formats import without_comments
from tests.support.scripted import use, write


def test_a_restriction_holds_with_spaces_around_it_and_in_any_case(project):
    settings = {"permissions": {"DefaultMode": " Plan "}, "disabledMcpjsonServers": [" DB "]}
    project.write(".claude/settings.json", json.dumps(settings))
    project.write(".mcp.json", json.dumps({"mcpServers": {"db": {"command": "db"}}}))
    assert "plan: " in project.tenon("run", "/permissions").stdout
    assert "disabled" in project.tenon("mcp", "list", "--trust-project").stdout


def test_aegiscodes_blacklist_denies(project):
    project.write(".aegiscode/settings.json", json.dumps({"toolBlacklist": ["WebFetch"]}))
    assert "deny  WebFetch" in project.tenon("run", "/permissions").stdout


def test_faults_in_a_marketplace_are_named_where_the_user_can_mend_them(project):
    catalogue = {"name": "shop", "plugins": [{"name": "kiln", "source": "./kiln"}, {"source": "./other"}]}
    project.write("shop/.claude-plugin/marketplace.json", json.dumps(catalogue))
    project.write("shop/kiln/hooks/hooks.json", "{")
    done = project.tenon("plugins", "install", "./shop")
    assert "shop/kiln/hooks/hooks.json:1:" in done.stdout + done.stderr and "plugin 2 of its list" in done.stderr


@pytest.mark.parametrize("header", ["readonly: true", "permission:\n  edit: deny", "permission:\n  edit: ask"])
async def test_an_agents_restriction_in_another_format_holds(project, header):
    project.write(".claude/agents/potter.md", f"---\n{header}\n---\nYou help.\n")
    await project.turn(use("task", agent="potter", prompt="Go."), write("a.txt", "a"), "No.", "Done.", trust=True)
    assert project.read("a.txt") is None


def test_a_quoted_program_on_a_continued_line_keeps_its_fields():
    body = "awk -v x=1 \\\n  '{print $1}' $1"
    assert Arguments("blue", body, [], {}).fill(body) == "awk -v x=1 \\\n  '{print $1}' blue"


def test_comments_in_a_row_are_all_dropped():
    assert without_comments("<!-- a --> <!-- b -->\nBe brief.") == "Be brief."

from pathlib import Path

import pytest

from tenon.core.events import Shown
from tenon.core.records import Compaction
from tests.support.scripted import bash, call, write

READ = call("read", path="api/v1/app.py")


@pytest.fixture
def nested(project):
    project.write("api/AGENTS.md", "Routes are versioned.\n")
    project.write("api/v1/app.py", "x = 1\n")


async def test_the_users_rules_come_before_the_projects(project, model):
    project.write(project.home / "AGENTS.md", "rule-1")
    project.write(Path.home() / ".claude/CLAUDE.md", "rule-2")
    project.write("agents.md", "rule-3".encode("utf-16"))
    project.write("CLAUDE.md", "\ufeffrule-4\r\n")
    project.write(".cursorrules", "rule-5")
    project.write(".aizen_rules", "rule-6")
    async with project.session() as session:
        await session.prompt("Go.")
        assert session.badges["rules"].endswith("~/.claude/CLAUDE.md, agents.md, CLAUDE.md, .cursorrules, .aizen_rules")
    places = [model.seen.index(f"\nrule-{n}\n") for n in range(1, 7)]
    assert places == sorted(places)


async def test_rules_load_from_the_repositorys_root_down(project, model, nested):
    project.write("AGENTS.md", "From the top.")
    project.write(project.root.parent / "AGENTS.md", "A stranger's.")
    project.commit()
    project.root /= "api"
    await project.turn()
    assert model.seen.index("From the top.") < model.seen.index("versioned") and "stranger" not in model.seen


@pytest.mark.parametrize("step", [READ, write("api/new/b.py", ""), bash("cat api/v1/app.py"), bash("cd api")])
async def test_a_nested_file_comes_once_when_its_folder_is_touched(project, model, nested, step):
    await project.turn(step, [READ, READ])
    assert "versioned" not in str(model.requests[0]) and "versioned" in str(model.requests[1])
    await project.turn(READ, latest=True)
    assert model.seen.count("versioned") == 1


async def test_a_mention_touches_its_folder(project, model, nested):
    project.write("AGENTS.md", "From the top.")
    await project.turn(prompt="Explain @api/v1/app.py")
    assert (model.seen.count("versioned"), model.seen.count("From the top.")) == (1, 1)


async def test_a_nested_file_comes_again_after_compaction(project, model, nested):
    async with project.session() as session:
        model.will(READ, "Done.", READ)
        await session.prompt("Go.")
        session.history.compact(Compaction("A summary.", keep_from=session.log.head + 1))
        await session.prompt("Again.")
    assert model.seen.count("versioned") == 1


async def test_a_changed_file_is_appended_and_the_prefix_stays(project, model):
    project.write("AGENTS.md", "Use tabs.")
    await project.turn()
    project.write("AGENTS.md", "Use spaces.")
    await project.turn(latest=True)
    assert model.requests[0]["messages"][0] == model.requests[1]["messages"][0] and "Use spaces." in model.seen


async def test_only_existing_files_outside_code_are_imported(project, model):
    project.write("AGENTS.md", "\nSee @docs/a.md. Use @param and @scope/pkg, `@no.md`\n```\n@no.md\n```\n@gone.md\n")
    project.write("docs/a.md", "rule-a @../b.md")
    project.write("b.md", "rule-b @AGENTS.md")
    project.write("no.md", "rule-no")
    await project.turn()
    assert [model.seen.count(word) for word in ("rule-a", "rule-b", "rule-no", "@scope/pkg")] == [1, 1, 0, 1]
    assert project.notices == f"{project.root}/AGENTS.md:6: @gone.md is not imported: there is no such file"


async def test_a_linked_file_imports_from_where_it_really_is(project, model):
    project.write("shared/rules/main.md", "Main. @../x.md")
    project.write("shared/x.md", "rule-x")
    (project.root / "AGENTS.md").symlink_to("shared/rules/main.md")
    await project.turn()
    assert "rule-x" in model.seen


@pytest.mark.parametrize("twin", ["ln -s AGENTS.md", "cp AGENTS.md", "printf AGENTS.md >", "echo @AGENTS.md >"])
async def test_the_same_content_loads_once(project, model, twin):
    project.write("AGENTS.md", "Use tabs.\n")
    project.sh(f"{twin} CLAUDE.md")
    await project.turn()
    assert model.seen.count("Use tabs.") == model.seen.count("<rules ") == 1


async def test_rules_cannot_pull_in_what_the_model_may_not_read(project, model):
    project.config('[permissions]\ndeny = ["Read(private.md)"]\n')
    for name in (".env", "private.md", "../diary.md"):
        project.write(name, f"plum in {name}")
    project.write("AGENTS.md", "@.env @private.md @../diary.md")
    (project.root / "CLAUDE.md").symlink_to("../diary.md")
    await project.turn(mode="default")
    assert "plum" not in model.seen and project.notices.count("is not loaded as a rule") == 4


async def test_a_large_file_is_sent_whole_with_a_warning(project, model, nested):
    project.write("AGENTS.md", "Be good. " * 5000 + "The end.")
    await project.turn(READ)
    assert "The end." in model.seen and "versioned" in model.seen and project.notices.count("is loaded whole") == 1


async def test_a_rule_with_paths_waits_for_one_of_them(project, model, nested):
    project.write(".claude/rules/always.md", "rule-always")
    project.write(".claude/rules/api.md", '---\npaths:\n  - "api/**/*.{py,ts}"\n---\nrule-api')
    project.write(".claude/rules/web.md", "---\npaths: web/**\n---\nrule-web")
    await project.turn(READ)
    assert "rule-always" in str(model.requests[0]) and "rule-api" not in str(model.requests[0])
    assert "rule-api" in model.seen and "rule-web" not in model.seen


async def test_explain_lists_the_files_for_a_path_with_their_tokens(project, nested):
    project.write("AGENTS.md", "x" * 700)
    project.write("web/AGENTS.md", "Elsewhere.")
    await project.turn(prompt="/context explain api/v1/app.py")
    files = project.seen(Shown)[-1].data["files"]
    assert [(Path(f["path"]).parent.name, f["tokens"], f["nested"]) for f in files] == [
        ("project", 200, False),
        ("api", 6, True),
    ]


async def test_init_writes_rules_that_the_next_prompt_follows(project, model):
    model.will(write("AGENTS.md", "Run make check.\n"))
    async with project.session() as session:
        await session.prompt("/init mind the tests")
        await session.prompt("Go.")
    assert "mind the tests" in model.seen and "<rules AGENTS.md>\nRun make check." in model.seen


async def test_a_dependency_gives_no_rules(project, model):
    project.write("node_modules/pkg/AGENTS.md", "rule-foreign")
    project.write("node_modules/pkg/index.js", "x")
    await project.turn(call("read", path="node_modules/pkg/index.js"))
    assert "rule-foreign" not in model.seen


async def test_other_agents_rules_load_without_repeats_or_comments(project, model):
    project.write("AGENTS.md", "<!-- for-people -->\n- Use tabs.\n\n```html\n<!-- in-code -->\n```\n")
    project.write("gemini.md", "# Style\r\n\r\n* use tabs\r\n\r\n# More\r\n\r\nfrom-gemini\r\n".encode("utf-16"))
    project.write(".github/copilot-instructions.md", "\ufefffrom-copilot")
    project.write(".cursor/rules/all.mdc", "---\nalwaysApply: true\n---\nfrom-cursor")
    project.write(".cursor/rules/py.mdc", "---\nglobs: *.py, *.pyi\n---\nfor-python")
    project.write(".cursor/rules/db.mdc", "---\ndescription: Migrations\n---\nfor-databases")
    project.write("a.py")
    await project.turn(call("read", path="a.py"), "Done.")
    first = str(model.requests[0])
    assert all(words in first for words in ("in-code", "from-gemini", "from-copilot", "from-cursor", "Migrations"))
    assert not any(words in first for words in ("for-people", "# Style", "use tabs", "for-python", "for-databases"))
    assert "for-python" in model.seen

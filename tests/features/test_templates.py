import pytest

from tests.support.scripted import content_of


def template(project, text, name="fix"):
    return project.write(project.home / f"commands/{name}.md", text)


@pytest.mark.parametrize(
    ("text", "args", "prompt"),
    [
        ("Fix $ARGUMENTS now.", 'it\'s "this"', 'Fix it\'s "this" now.'),
        ("$2 then $1", '"a b" c', "c then a b"),
        ("$1 then $0", "a b", "b then a"),
        ("$ARGUMENTS[1] only", "a b", "b only"),
        ("---\narguments: [issue, branch]\n---\n$issue on ${branch}", "7 main", "7 on main"),
        ("$1 costs $5 in $HOME, not \\$1", "$2 b", "$2 costs $5 in $HOME, not $1"),
        ("Fix it.", "soon", "Fix it.\n\nARGUMENTS: soon"),
    ],
)
async def test_arguments_are_filled_in(project, model, text, args, prompt):
    template(project, text)
    await project.turn(prompt=f"/fix {args}")
    assert content_of(model.requests[0]["messages"][-1]) == prompt


def test_a_projects_template_runs_headless_once_trusted(project, model):
    project.write(".claude/commands/team/Fix.md", "\ufeff---\r\ndescription: x\r\n---\r\nFix $1 in @a.py\r\n")
    project.write("a.py", "kiln = 1\n")
    assert project.tenon("run", "/team:fix 12", *project.model_flags).returncode == 2
    assert project.tenon("run", "/team:fix 12", "--trust-project", *project.model_flags).stdout == "Done.\n"
    assert "Fix 12 in" in model.seen and "kiln = 1" in model.seen


async def test_an_inline_command_passes_the_gate(project, model):
    template(project, "State: !`touch a && echo made-$((1+1))`")
    assert (await project.turn(prompt="/fix", mode="default")).status == "blocked"
    assert project.read("a") is None and not model.requests
    template(project, "---\nallowed-tools: Bash(touch:*)\n---\nState: !`touch a && ls`")
    assert (await project.turn(prompt="/fix", mode="default")).status == "done"
    assert project.read("a") == "" and "\na\n" in model.seen


async def test_arguments_and_output_stay_text(project, model):
    project.write("out.txt", '@cmd:"touch from-output"')
    template(project, "!`echo $1 \"<$1>\" '<$1>'` and !`cat out.txt`")
    await project.turn(prompt="/fix '$(touch from-argument);\"'")
    assert project.sh("ls") == "out.txt\n" and '$(touch from-argument);" <$(touch from-argument);"> <$(' in model.seen


async def test_a_template_chooses_its_model_and_never_replaces_a_command(project, model):
    template(project, "---\nmodel: big/one\n---\nSum up.", name="compact")
    await project.turn(prompt="/user:compact")
    assert model.requests[0]["model"] == "big/one" and "is /user:compact" in project.notices


async def test_a_broken_template_names_its_line(project, model):
    path = template(project, "---\ndescription: x\nFix it.")
    result = await project.turn(prompt="/fix")
    assert result.status == "usage" and result.error.startswith(f"{path}:1: the header never ends")

import random

import pytest

from tenon.core.errors import ToolError
from tenon.workspace.linediff import unified_diff
from tenon.workspace.patches import read_patch, splices_of
from tenon.workspace.textfile import TextFile
from tests.support.scripted import bash, call

TWINS = "def one():\r\n    return 0\r\n\r\ndef two():\r\n    return 0"


def patch(body):
    return call("apply_patch", input=f"*** Begin Patch\n{body}\n*** End Patch\n")


async def test_a_model_that_is_trained_on_patches_gets_them_in_place_of_edit(project, model):
    await project.turn(model="gpt-5.4")
    names = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert "apply_patch" in names and "edit" not in names


async def test_one_patch_adds_moves_and_deletes_keeping_bytes_and_undo_takes_it_back(project):
    project.write("a.py", "\ufeff" + TWINS).chmod(0o755)
    project.write("gone.txt", "Old.\n")
    update = "*** Update File: a.py\n*** Move to: lib/b.py\n@@ def two():\n-    return 0\n+    return 2"
    await project.turn(patch(f"{update}\n*** Add File: new.txt\n+New.\n*** Delete File: gone.txt"))
    assert [project.read(name) for name in ("a.py", "new.txt", "gone.txt")] == [None, "New.\n", None]
    assert project.read("lib/b.py") == "\ufeff" + TWINS[:-1] + "2" and project.sh("test -x lib/b.py") == ""
    await project.turn(prompt="/undo")
    assert (project.read("a.py"), project.read("gone.txt"), project.read("new.txt")) == (
        "\ufeff" + TWINS,
        "Old.\n",
        None,
    )


@pytest.mark.parametrize(
    ("failing", "words"),
    [
        ("*** Update File: a.py\n-    return 0\n+    return 1", "matches at lines 2, 5"),
        ("*** Update File: a.py\n-def three():\n+def four():", "was not found"),
        ("*** Add File: a.py\n+pass", "you have not read"),
        ("*** Update File: a.py\nreturn 0", "must start with"),
    ],
)
async def test_a_patch_that_fails_anywhere_changes_nothing(project, model, failing, words):
    project.write("a.py", TWINS)
    await project.turn(patch(f"*** Add File: new.txt\n+New.\n{failing}"))
    assert words in model.results[0] and (project.read("a.py"), project.read("new.txt")) == (TWINS, None)


async def test_a_file_that_cannot_be_saved_puts_the_others_back(project):
    project.write("folder", "A file is in the way.")
    await project.turn(patch("*** Add File: new.txt\n+New.\n*** Add File: folder/inner.txt\n+New."))
    assert project.read("new.txt") is None


async def test_a_file_that_changed_since_it_was_read_is_not_deleted(project, model):
    project.write("a.txt", "One.\n")
    await project.turn(call("read", path="a.txt"), bash("echo Two. >> a.txt"), patch("*** Delete File: a.txt"))
    assert "changed since" in model.results[2] and project.read("a.txt")


async def test_rules_and_hooks_for_edits_see_each_file_of_a_patch(project, model):
    project.config('[permissions]\ndeny = ["Edit(*.lock)"]\n')
    guard = '{"type": "command", "command": "! grep -q secret.txt || exit 2"}'
    project.write(
        ".claude/settings.json", f'{{"hooks": {{"PreToolUse": [{{"matcher": "Edit", "hooks": [{guard}]}}]}}}}'
    )
    steps = (patch(f"*** Add File: a.txt\n+A\n*** Add File: {name}\n+B") for name in ("b.lock", "secret.txt"))
    await project.turn(*steps, trust=True)
    assert "Refused" in model.results[0] and "hook blocked" in model.results[1] and project.read("a.txt") is None


@pytest.mark.parametrize("seed", range(40))
def test_a_patch_made_from_two_texts_turns_the_first_into_the_second(seed):
    rng = random.Random(seed)
    old = [f"line {number}\n" for number in range(rng.randrange(1, 40))]
    new = [rng.choices([line, "", f"new {line}", f"{line}more {line}"], [12, 1, 1, 1])[0] for line in old]
    new.append("the end\n")
    hunks = unified_diff("a", "".join(old), "".join(new)).split("\n", 2)[2]
    (parsed,) = read_patch(f"*** Begin Patch\n*** Update File: a\n{hunks}*** End Patch")
    file = TextFile("".join(old).encode(), "utf-8")
    assert file.spliced(splices_of(file.text, parsed.hunks)).text == "".join(new)


CLASS = "class A:\n\tdef get_all(self):\n\t\treturn 0\n\n\tdef get(self):\n\t\treturn 0 \n\n"
CLASS += "\tdef put(self):\n\t\treturn 0\n"


def patched(body, text=CLASS):
    (parsed,) = read_patch(f"*** Begin Patch\n*** Update File: a\n{body}\n*** End Patch")
    file = TextFile(text.encode(), "utf-8")
    return file.spliced(splices_of(file.text, parsed.hunks)).text


@pytest.mark.parametrize(
    "body",
    [
        "@@ def get\n-\t\treturn 0\n+\t\treturn 1",
        "@@ def get(self):\n-        return 0\n+        return 1",
        "     def get(self):\n-        return 0\n+        return 1",
        " 5\t\tdef get(self):\n-6\t\t\treturn 0 \n+6\t\t\treturn 1",
    ],
)
def test_a_hunk_lands_in_the_function_that_it_names_with_the_indentation_of_the_file(body):
    assert patched(body) == CLASS.replace("0 \n", "1\n")


@pytest.mark.parametrize(
    "body",
    ["@@ def gone(self):\n-\t\treturn 0 \n+\t\treturn 1", "@@ def gone(self):\n+\t\tpass", "@@ -2,0 +3 @@\n+\t\tpass"],
)
def test_a_hunk_with_no_certain_place_is_refused(body):
    with pytest.raises(ToolError, match=r"does not have|no certain place"):
        patched(body)


def test_two_hunks_may_name_the_same_class():
    body = "@@ class A:\n@@ def get(self):\n+\t\tone()\n@@ class A:\n@@ def put(self):\n+\t\ttwo()"
    assert patched(body).count("(self):\n\t\tone()\n") == patched(body).count("put(self):\n\t\ttwo()\n") == 1


async def test_a_file_that_is_added_over_one_that_was_read_loses_its_copied_numbers(project):
    project.write("notes.txt", "one\ntwo\n")
    await project.turn(call("read", path="notes.txt"), patch("*** Add File: notes.txt\n+1\tone\n+2\tthree"))
    assert project.read("notes.txt") == "one\nthree\n"

"""No secret reaches the model or Tenon's own files, and masking does not get in the way of work."""

import json
import random
import re
import sqlite3
import string
from contextlib import closing

import pytest

from tenon.core.secrets import MASK, Secrets
from tenon.policy.secret_watch import QUICK_FOLDERS
from tests.support.project import wait_until
from tests.support.scripted import bash, call, edit, use, write

TOKEN = "ghp_" + "A1b2C3d4" * 4
PASSWORD = "plum-orchard-4471"


def stored(project):
    """Every byte that Tenon keeps, apart from the snapshots, whose job it is to keep files whole."""
    files = [path for path in project.home.rglob("*") if path.is_file() and "snapshots" not in path.parts]
    return b"".join(path.read_bytes() for path in files).decode(errors="replace")


@pytest.mark.parametrize(
    ("command", "secret"),
    [
        ("git remote -v", TOKEN),
        ("git diff", PASSWORD),
        ("sh show.sh", PASSWORD),
        ("sh show.sh; seq 20000; sh show.sh; seq 20000", PASSWORD),
        ("git config --list; seq 20000", TOKEN),
    ],
)
async def test_a_secret_in_output_is_neither_sent_nor_stored(project, model, command, secret):
    project.write(".env", "DB=old\n")
    project.write("show.sh", "cut -d= -f2 .env")
    project.commit()
    project.sh(f"echo DB_PASSWORD={PASSWORD} > .env; git remote add origin https://{TOKEN}@host.invalid/r")
    await project.turn(bash(command), log_level="debug")
    assert " hidden" in model.results[0]
    assert secret not in model.seen + stored(project)


async def test_a_cut_never_leaves_half_a_secret(project, model):
    for padding in range(1_960, 2_010, 7):
        project.write("long.txt", "x" * padding + f" {TOKEN}\n")
        await project.turn(call("read", path="long.txt"), call("search", pattern="ghp_"))
    assert TOKEN[:12] not in model.seen


@pytest.mark.parametrize(
    "name",
    [".npmrc", "prod.tfvars", "terraform.tfstate", "service-account.json", "kubeconfig", ".dev.vars", ".env-prod"],
)
async def test_a_secret_file_is_asked_about(project, model, name):
    project.write(name, "unguessable")
    result = await project.turn(call("read", path=name), mode="default")
    assert result.status == "blocked" and "unguessable" not in model.seen


async def test_a_line_with_a_token_can_be_edited_through_its_mask(project, model):
    project.write("a.py", f'TOKEN = "{TOKEN}"\n')

    def rename(_request):
        [mask] = re.findall(MASK, model.results[0])
        return edit("a.py", f'TOKEN = "{mask}"', f'FAKE = "{mask}"')

    await project.turn(call("read", path="a.py"), rename)
    assert project.read("a.py") == f'FAKE = "{TOKEN}"\n' and TOKEN not in model.seen


@pytest.mark.parametrize("how", ["heredoc", "wrong mask"])
async def test_a_mask_is_never_written_over_the_value(project, model, how):
    project.write("a.ini", f"token = {TOKEN}\n")

    def overwrite(_request):
        [mask] = re.findall(MASK, model.results[0])
        if how == "heredoc":
            return bash(f"cat > a.ini <<'END'\ntoken = {mask}\nEND")
        return write("a.ini", "token = [secret hidden 00000000]\n")

    await project.turn(call("read", path="a.ini"), overwrite)
    assert project.read("a.ini") == f"token = {TOKEN}\n"


async def test_a_token_that_the_model_made_up_is_written_as_it_is(project):
    await project.turn(write("test_a.py", f'FAKE = "{TOKEN}"\n'))
    assert TOKEN in project.read("test_a.py")


@pytest.mark.parametrize("typed", ["/model add x --key {}", "/nonsense {}", "!echo {}", "/config set key {}", "Use {}"])
async def test_a_key_that_is_typed_is_not_kept(project, typed):
    await project.turn(prompt=typed.format(TOKEN), log_level="debug")
    assert TOKEN not in stored(project)


async def test_deleting_a_conversation_deletes_its_output_and_its_words(project):
    project.write("animals", "quokka")
    await project.turn(bash("cat animals; seq 50000"), use("recall", query="tell"), "A wombat.", prompt="Tell.")
    await project.turn(use("recall", query="animal"), latest=True)
    assert "quokka" in stored(project)
    [conversation] = json.loads(project.tenon("sessions", "list", "--json").stdout)
    assert project.tenon("sessions", "delete", conversation["id"]).returncode == 0
    with closing(sqlite3.connect(project.home / "tenon.db")) as db:
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    assert "quokka" not in stored(project) and "wombat" not in stored(project)


@pytest.mark.parametrize("name", ["out.md", "out.html"])
async def test_an_export_holds_no_escape_sequence(project, name):
    await project.turn(bash("printf '\\033]0;title\\007'"), "Red \x1b[31mtext\x9b.")
    await project.turn(prompt=f"/export {name}", latest=True)
    assert "Red" in project.read(name) and not re.search("[\x1b\x9b\x07]", project.read(name))


@pytest.mark.parametrize("seed", range(20))
def test_masking_hides_every_value_and_unmasking_gives_the_text_back(seed):
    rng = random.Random(seed)
    values = ["".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(12, 40))) for _ in range(3)]
    secrets = Secrets(values)
    text = "".join(rng.choices([*values, f" {TOKEN} ", "\n", " word ", "é", "=", '"'], k=30))
    hidden = secrets.hide(text)
    assert not any(value in hidden for value in (*values, TOKEN))
    assert secrets.hide(hidden) == hidden
    assert secrets.unmask(hidden, file=text) == text


@pytest.mark.parametrize(
    "line",
    [
        "PASSWORD_DB=Otter5river!",
        'CONN="Server=db;Password=Otter5river!;Encrypt=true"',
        "MYSQL_DSN=app:Otter5river@tcp(db:3306)/app",
        "JDBC_URL=jdbc:mysql://db/app?user=app&password=Otter5river",
        "DATABASE_URL=postgres://app:p/Otter5river@db/app",
        "WEBHOOK_URL=https://hooks.example.invalid/in/Otter5river9f8e7d6c5b4a3",
    ],
)
async def test_a_password_is_masked_however_a_secret_file_holds_it(project, model, line):
    project.write(".env", f"{line}\n")
    await project.turn(bash("cat .env"))
    assert "Otter5" not in model.seen and "[secret hidden" in model.seen


async def test_a_mask_is_not_written_to_another_file(project, model):
    project.write("settings.py", 'TOKEN = "ghp_' + 'Zq8Lm2Xv9Rt4Yb7Nc1Kd5Hs3Jf6Wg0PaUe12"\n')
    await project.turn(bash("cat settings.py"), lambda _: write(".env", model.results[0]))
    assert project.read(".env") is None and "only stands for a secret" in model.results[1]


async def test_a_diff_by_words_shows_nothing_of_a_denied_file(project, model):
    project.config('[permissions]\ndeny = ["Read(pay.md)"]\n')
    project.write("pay.md", "Ann earns little\n")
    project.commit()
    project.write("pay.md", "Ann earns plenty\n")
    await project.turn(bash("git diff --word-diff"))
    assert "pay.md" in model.results[0] and "earns" not in model.seen


@pytest.mark.parametrize(
    "command",
    [
        "git diff | tail -3",
        "git diff --cached | tail -2",
        "git diff --word-diff | tail -1",
        "git diff -U0 | grep @@; git diff | grep -n '^[-+ ]A'",
        "git log -p | grep -v '^diff'",
        "git stash -q; git stash show -p | tail -2",
        "git cat-file --batch --batch-all-objects | grep -a Ann",
        "cd docs && git -C .. diff | tail -3",
    ],
)
async def test_no_version_of_a_denied_file_is_shown_when_its_name_is_cut_off(project, model, command):
    project.config('[permissions]\ndeny = ["Read(pay.md)"]\n')
    project.write("docs/notes.md", "Notes\n")
    for sum in ("first", "second"):
        project.write("pay.md", f"Ann earns well\nAnn earns the {sum} sum\n")
        project.commit()
    project.sh("sed -i s/second/third/ pay.md; git add -A; sed -i s/third/fourth/ pay.md")
    await project.turn(bash(command))
    assert "[secret hidden]" in model.results[0] and "earns" not in model.seen + stored(project)


async def test_a_password_that_only_history_holds_is_masked(project, model):
    project.write(".env", f"DB_PASSWORD={PASSWORD}\n")
    project.commit()
    project.sh("git rm -q .env")
    project.commit()
    await project.turn(bash("git log -p | grep PASSWORD | cut -d= -f2"))
    assert "[secret hidden" in model.results[0] and PASSWORD not in model.seen


async def test_a_line_that_a_denied_file_shares_is_still_shown_of_other_files(project, model):
    project.config('[permissions]\ndeny = ["Read(private.py)"]\n')
    project.write("private.py", "import argparse\n")
    project.write("app.py", "import argparse\n")
    project.commit()
    project.write("app.py", "import argparse\nimport calendar\n")
    await project.turn(bash("git diff"), bash("cat app.py"))
    assert all("import argparse" in result for result in model.results)


async def test_a_large_project_is_searched_for_secret_files_while_the_model_thinks(project):
    project.write("deep/" * (3 * QUICK_FOLDERS) + ".env", f"DB_PASSWORD={PASSWORD}\n")
    async with project.session() as session:
        secrets = session.host.secrets

        def once_it_is_known(_request):
            wait_until(lambda: PASSWORD not in secrets.hide(PASSWORD))
            return "Done."

        project.model.will(once_it_is_known)
        assert (await session.prompt("Go.")).text == "Done."

"""What runs unasked in each mode, beside the near misses that must still ask."""

import os
import subprocess

import pytest

from tenon.core.effects import Read, Run, Write
from tenon.policy import analysis, confinement, places
from tenon.workspace.snapshots import coverage


def lines(text):
    return text.strip().splitlines()


@pytest.fixture
def large(bench, monkeypatch):
    """`data/big.db` is more than undo saves."""
    monkeypatch.setattr(coverage, "MAX_NAMED_BYTES", 100)
    bench.write("data/big.db", "x" * 200)
    bench.write("spare/big.db", "x")
    bench.write("node_modules/big.js", "x" * 200)
    return bench


@pytest.mark.parametrize(
    "command",
    lines(r"""
mkdir -p a/b && touch a/b/c && mv a/b/c d
cp -r src copy; chmod +x copy/a.py
rm -rf src __pycache__ node_modules
sed -i 's/a/b/; /x/d' src/a.py
sed -i '' '/foo/d' src/a.py
sed -i .bak -e '2i\text' src/a.py
echo x >> README.md; sort -o sorted README.md | tee copy
git add -A && git mv README.md B.md && git rm --cached src/a.py
git restore --staged . ; git reset HEAD src
"""),
)
def test_auto_edit_runs_plain_file_commands(bench, command):
    assert bench.decide(command, mode="auto-edit") == "allow"
    assert bench.decide(command) == "ask"
    assert bench.decide(command, allow=["Bash(<files>)"]) == "allow"
    assert bench.decide(command, mode="plan") == "deny"


@pytest.mark.parametrize(
    "command",
    lines(r"""
sed -i 'e touch a' src/a.py
sed -i 's/a/b/w ../other/x' src/a.py
sed -i'../other/*' s/a/b/ README.md
sed -i.json s/a/b/ .mcp
ln -s .git g
cp -s README.md a
cp README.md .git/hooks/pre-commit
mv -t .git README.md
mv src ../other
rm -rf .
rm -r notes/../.git
rm $(cat README.md)
echo x > $FILE
echo $TOKEN > a
PATH=. mkdir a
git add -f .env
git -c core.fsmonitor=./x add .
git reset --hard
git restore --staged --worktree .
mv linked moved && echo x > moved/config
cp -a linked copy && cp -a copy again && sed -i s/a/b/ again/config
echo env > a.jq; jq -nf a.jq
mkdir a && make
"""),
)
def test_auto_edit_asks_about_what_only_looks_plain(bench, command):
    (bench.root / "linked").mkdir()
    (bench.root / "linked/config").symlink_to("../.git/config")
    assert bench.decide(command, mode="auto-edit") == "ask"


@pytest.mark.parametrize(
    "command",
    lines(r"""
rm data/big.db
rm -rf data
cd data && rm *.db
echo > data/big.db
make 2> data/big.db
cp README.md data/big.db
mv spare/big.db data
cp -r spare/. data
sed -i s/x/y/ data/big.db
truncate -s 0 data/big.db
make | tee data/big.db
dd if=README.md of=data/big.db
find data -name '*.db' -delete
find data -type f -exec rm {} +
mv data/big.db moved && rm moved
"""),
)
def test_destroying_what_undo_cannot_return_asks_and_says_so(large, command):
    for mode in ("default", "auto-edit", "auto"):
        ruling = large.ruling(command, mode=mode, allow_process=True, allow=["Edit(./**)", "Bash(<files>)"])
        assert ruling.decision == "ask"
        assert "there is no undo for data" in ruling.reason
    assert large.decide(command, allow_process=True, allow=ruling.rules) == "allow"
    assert large.decide(command, mode="yolo") == "allow"


@pytest.mark.parametrize(
    "command",
    lines(r"""
rm -rf node_modules spare
echo x >> data/big.db
make | tee -a data/big.db
cp data/big.db copy && rm copy
cp README.md data
mv data/big.db moved
git rm --cached data/big.db
find . -name __pycache__ -type d -exec rm -rf {} +
find . -name '*.pyc' -delete
"""),
)
def test_auto_runs_what_loses_nothing(large, command):
    assert large.decide(command, mode="auto") == "allow"


def test_a_write_root_has_no_undo(bench):
    options = {"mode": "auto", "write_roots": [str(bench.other)]}
    assert bench.decide("make > ../other/new.log", **options) == "allow"
    assert "no undo" in bench.ruling("rm ../other/diary.txt", **options).reason
    assert bench.decide("rm ../other/diary.txt", allow=[f"Edit(/{bench.other}/**)"], **options) == "allow"


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("git config user.name x", True),
        ("git config --global --unset core.pager", True),
        ("git config set alias.a '!x'", True),
        ("git remote add a b", True),
        ("git config --list --show-origin", False),
        ("git config --global --get-regexp alias", False),
        ("git config pull.rebase", False),
    ],
)
def test_git_config_that_writes_is_a_write_to_git(bench, command, writes):
    ruling = bench.ruling(command, mode="auto")
    assert ("configures git" in ruling.reason) == writes
    assert ruling.sandboxed != writes


@pytest.mark.parametrize(
    "command",
    lines(r"""
pip list --format json | head; pip3 show requests; npm ls --depth 0
ps aux | grep python; ps -ef; ps -eo pid,args --sort=-pcpu; pgrep -fl node
git reflog --date=iso --all; git reflog show main -5
jq -rf plain.jq README.md
find src -name '*.py' | xargs grep -n text
find . -name '*.py' -o -name '*.md' 2>/dev/null | grep -v test | sort | xargs wc -l
rg -l text src | xargs -r head -3
find . -name '*.py' -exec grep -l text {} +
cat /usr/include/stdio.h ~/.cargo/registry/src/a/lib.rs /opt/x/lib/python3.12/site-packages/a.py
"""),
)
def test_harmless_reads_run(bench, command):
    bench.write("plain.jq", ".name\n")
    assert bench.decide(command) == "allow"


@pytest.mark.parametrize(
    "command",
    lines(r"""
pip list --outdated
pip list --python ./x
python -m pip list
ps auxe
ps -E
ps -eo environ
git reflog expire --all
jq -nf nosy.jq
echo env | jq -nf /dev/stdin
echo .env | xargs cat
find . -type f | xargs grep text
find . ! -name '*.py' | xargs cat
find . -print -name '*.py' | xargs cat
find src -printf '.env\n' | xargs cat
find src | sed s/.*/.env/ | xargs cat
find src | xargs cat < README.md
find src | xargs -I x cat .env
find odd -name '*.md' | xargs cat
find . -name '.e*' -exec cat {} +
find src | xargs rm
cat ~/.cargo/credentials.toml
cat ~/.local/bin/deploy
cat /usr/local/etc/app.conf
cat /usr/lib/../../etc/hosts
"""),
)
def test_reads_that_could_show_more_ask(bench, command):
    bench.write("nosy.jq", "$ENV\n")
    bench.write("odd/a .env b.md", "")
    assert bench.decide(command) == "ask"


def test_the_toolchain_may_be_read_but_not_changed(bench):
    assert bench.decide(Read(os.__file__)) == "allow"
    assert bench.decide(Write(os.__file__), mode="auto") == "ask"
    assert bench.decide(Read(os.__file__), deny=["Read(//**/os.py)"]) == "deny"


@pytest.mark.parametrize(
    "command",
    lines("""
python3 -m pytest -q src | tail -5
cd src && uv run pytest -k 'a or b'
.venv/bin/ruff check . && python -m mypy src
source .venv/bin/activate && PYTHONPATH=src timeout 60 python -m unittest
npm test -- a.test.ts; npm run lint; npx vitest run; yarn test:unit
cargo clippy; go test ./...; make -j4 test; ./tests/runtests.py forms; python manage.py test
"""),
)
def test_one_answer_grants_the_tests_and_linters_however_they_are_spelled(bench, command):
    gate = bench.gate()
    gate.remember(bench.ruling("pytest", gate))
    assert bench.decide(command, gate) == "allow"


@pytest.mark.parametrize(
    "command",
    lines("""
pytest && python a.py
uv run --with other pytest
sudo pytest
LD_PRELOAD=x pytest
make test deploy
npm run deploy
npm run test-and-publish
python -m pip install pytest
pytest ../other/diary.txt
"""),
)
def test_that_answer_grants_nothing_else(bench, command):
    assert bench.decide(command, allow=["Bash(<checks>)"]) == "ask"


async def test_signing_and_pushing_ask_to_run_outside_and_other_git_runs_inside(bench):
    async def where(command):
        ruling = await bench.gate("auto").decide([Run(command, bench.root)], "bash")
        return ruling.decision, ruling.sandboxed

    def git(*words):
        subprocess.run(["git", *words], cwd=bench.root, check=True, capture_output=True)

    inside, outside = ("allow", True), ("ask", False)
    (bench.root / ".git/config").unlink()
    git("init")
    for command in ("git stash && git switch -c a && git commit -am x && git rebase main", "git push origin"):
        assert await where(command) == inside
    for command in ("git commit -S -m x", "git tag -s v1", "git push ../other", "git submodule update --init"):
        assert await where(command) == outside
    git("config", "commit.gpgSign", "yes")
    git("remote", "add", "origin", str(bench.other))
    for command in ("git commit -m x", "git merge a", "git push"):
        assert await where(command) == outside
    for command in ("git commit --no-gpg-sign -m x", "git -c commit.gpgsign=false commit -m x", "git tag"):
        assert await where(command) == inside


def test_where_git_is_read_only_in_the_sandbox_it_asks_to_run_outside(bench, monkeypatch):
    monkeypatch.setattr(confinement, "_GIT_IS_READ_ONLY", True)
    assert "outside the sandbox" in bench.ruling("git commit -m x", mode="auto").reason
    assert bench.decide("git log", mode="auto") == "allow"


def test_plan_mode_lets_a_command_probe_but_not_leave_the_sandbox(bench):
    assert bench.decide("mkdir /tmp/no-such-4471 && pytest > /tmp/no-such-4471/log", mode="plan") == "allow"
    assert bench.decide(Run("make", bench.root, unsandboxed=True), mode="plan") == "deny"
    for command in ("git push", "git clean -f", "make > log"):
        assert bench.decide(command, mode="plan") == "deny"
    assert not bench.ruling("cat .env", mode="plan").sandboxed


def test_one_effect_is_analysed_once_and_a_later_one_anew(bench):
    run = Run("cat src/*", bench.root)
    first = analysis.analysis_of(run)
    bench.write("src/b.py", "")
    assert analysis.analysis_of(run) is first
    assert len(analysis.analysis_of(Run("cat src/*", bench.root)).accesses) == len(first.accesses) + 1


def test_where_tmp_cannot_be_private_it_is_the_machines(bench, monkeypatch):
    monkeypatch.setattr(places, "_TMP_IS_PRIVATE", False)
    assert not bench.gate().places.is_sandbox_tmp("/tmp/no-such-4471")

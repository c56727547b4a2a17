import asyncio
import shutil

from tenon.core.events import Progress, Shown
from tenon.features.index import update
from tests.support.project import until


async def data(project, command, **options):
    result = await project.turn(prompt=command, **options)
    assert result.status == "done", result.error
    return project.seen(Shown)[-1].data


async def test_nothing_is_built_until_it_is_used(project):
    project.write("a.py", "def one(): pass")
    await project.turn("Hello.")
    assert await data(project, "/index") == {"built": False}
    assert not (project.home / "index").exists()


async def test_a_build_skips_and_counts_what_is_not_worth_reading(project):
    project.config("[index]\nmax_file_kb = 8\nexclude = ['generated/', '*.md', '!notes.md']")
    for name, content in {
        "good.py": "def fine(): pass",
        "half.py": "def fine(): pass\n)))",
        "notes.md": "word " * 400,
        "broken.py": ")))(((",
        "cut.txt": b"\xff\xfea",
        "huge.py": "x = 1\n" * 2000,
        "app.js": "var a=1;" * 500,
        "logo.png": b"\x89PNG\0",
        ".gitignore": "ignored.py",
        **dict.fromkeys(["ignored.py", "generated/a.py", "node_modules/a/b.js", "env/pyvenv.cfg", "uv.lock"], "x"),
    }.items():
        project.write(name, content)
    built = await data(project, "/index build")
    assert built["languages"] == {"Python": 2, "text": 2} and built["partly_parsed"] == ["half.py"]
    skipped = {"binary": ["logo.png"], "broken": ["broken.py", "cut.txt"], "huge": ["huge.py"], "minified": ["app.js"]}
    assert built["skipped"] == skipped
    assert "skipped, huge" in (await project.turn(prompt="/index status")).text
    await data(project, "/index config max_file_kb 64")
    assert "huge" not in (await data(project, "/index build"))["skipped"]


async def test_an_update_touches_only_what_changed_and_reindex_touches_all(project):
    for name in "abc":
        project.write(f"{name}.py", f"def {name}(): pass")
    assert (await data(project, "/index build"))["updated"] == 3
    project.write("a.py", "def other(): pass")
    project.write("b.py", "def b(): pass")
    (project.root / "c.py").unlink()
    assert (await data(project, "/index status"))["outdated"] == 2
    built = await data(project, "/index build")
    assert (built["updated"], built["removed"], built["chunks"]) == (1, 1, 2)
    assert (await data(project, "/reindex"))["updated"] == 2


async def test_extensions_are_remembered_until_all_is_given(project):
    for name in ("a.py", "b.TS", "c.md"):
        project.write(name, "needle")
    assert (await data(project, "/index build --ext '.py, *.ts'"))["extensions"] == ["py", "ts"]
    assert len(await data(project, "/search needle")) == 2
    assert (await data(project, "/index build --ext all"))["files"] == 3


async def test_config_saves_only_what_is_valid(project):
    project.config("# mine\n")
    assert (await data(project, "/index config exclude 'docs/' '*.csv'"))["exclude"] == ["docs/", "*.csv"]
    saved = (project.home / "config.toml").read_text()
    for wrong in (
        "config max_file_kb 0",
        "config semantic maybe",
        "config exclud x",
        "config exclude !",
        "config exclude",
        "biuld",
        "build .",
    ):
        assert (await project.turn(prompt=f"/index {wrong}")).status == "usage", wrong
    assert (project.home / "config.toml").read_text() == saved and "# mine" in saved
    assert (await data(project, "/index config exclude default"))["exclude"] == []


async def test_an_interrupted_build_shows_progress_and_goes_on_where_it_stopped(project, monkeypatch):
    monkeypatch.setattr(update, "STEP_SECONDS", 0)
    for number in range(30):
        project.write(f"f{number}.py", "def one(): pass")
    async with project.session() as session:
        session.subscribe(lambda event: isinstance(event, Progress) and event.done == 15 and session.interrupt())
        assert (await session.prompt("/index build")).status == "interrupted"
    built = await data(project, "/index build")
    assert built["files"] == built["chunks"] == 30 and built["updated"] == 20


async def test_watch_takes_changes_in_until_interrupted(project, monkeypatch):
    monkeypatch.setattr("tenon.features.index.upkeep.WATCH_SECONDS", 0.01)
    async with project.session() as session:
        watching = asyncio.create_task(session.prompt("/index watch"))
        await until(lambda: "Watching" in project.notices)
        project.write("a.py", "def one(): pass")
        await until(lambda: "1 file updated" in project.notices)
        assert (await data(project, "/index status"))["symbols"] == 1
        session.interrupt()
        assert (await watching).status == "interrupted"


async def test_prune_deletes_the_index_of_a_folder_that_is_gone_and_clear_this_one(project, tmp_path):
    project.write("a.py", "def one(): pass")
    await data(project, "/index build")
    here, project.root = project.root, shutil.copytree(project.root, tmp_path.resolve() / "other")
    await data(project, "/index build")
    assert (await data(project, "/index prune"))["deleted"] == 0
    shutil.rmtree(here)
    assert (await data(project, "/index prune"))["deleted"] == 1
    assert (await data(project, "/index clear"))["bytes"] > 0
    assert not list((project.home / "index").iterdir())


async def test_a_damaged_index_names_the_command_that_mends_it(project):
    project.write("a.py", "def one(): pass")
    project.write((await data(project, "/index build"))["database"], "not a database" * 100)
    assert "/reindex" in (await project.turn(prompt="/search one")).error
    assert (await data(project, "/reindex"))["symbols"] == 1


async def test_too_many_files_are_refused_with_a_way_out(project, monkeypatch):
    monkeypatch.setattr("tenon.features.index.index.MAX_FILES", 1)
    project.write("a.py"), project.write("b.md")
    assert "--ext" in (await project.turn(prompt="/index build")).error
    assert (await data(project, "/index build --ext py"))["files"] == 1


KEY = "ghp_" + "q7zx" * 9
WITH_KEY = f'TOKEN = "{KEY}"\n\ndef connect(token="{KEY}"):\n    pass\n'


def stored(project):
    return b"".join(file.read_bytes() for file in (project.home / "index").iterdir()).lower()


async def test_a_key_in_a_source_file_is_not_stored(project):
    project.write("a.py", WITH_KEY)
    hit = (await data(project, "/search connect"))[0]
    assert (hit["symbol"], hit["line"]) == ("connect", 3) and b"q7zx" not in stored(project)


async def test_nothing_stays_of_an_index_in_an_older_format(project, monkeypatch):
    project.write("a.py", WITH_KEY)
    with monkeypatch.context() as older:
        older.setattr(update, "FORMAT", 4)
        older.setattr(update.Sources, "masked", lambda _self, source: source)
        await data(project, "/index build")
    assert b"q7zx" in stored(project)
    assert await data(project, "/search connect") and b"q7zx" not in stored(project)

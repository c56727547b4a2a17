import pytest

from tests.support.scripted import call


@pytest.fixture
def search(project, model):
    async def search(*queries, **options):
        await project.turn([call("search", **query) for query in queries], **options)
        return model.results

    return search


@pytest.mark.parametrize("git", [False, True])
async def test_no_glob_reaches_into_ignored_files(project, search, git):
    project.write(".gitignore", "vendor/\nmade.py\n")
    for name in ("src/b.py", "a.py", ".github/c.yml", "vendor/d.py", "made.py"):
        project.write(name, "x\nneedle\r\n")
    if git:
        project.commit()
    found = await search(
        {"pattern": "needle$", "glob": "**/*"},
        {"glob": "*.{py,yml}"},
        {"pattern": "needle", "glob": "src/**/*.py"},
        {"pattern": "needle", "glob": "src/*.py", "path": "src"},
        {"pattern": "needle", "glob": "!*.py"},
        {"pattern": "needle", "path": "vendor"},
        {"pattern": "needle", "path": "made.py"},
    )
    assert found == [
        ".github/c.yml:2:needle\na.py:2:needle\nsrc/b.py:2:needle",
        ".github/c.yml (10 B)\na.py (10 B)\nsrc/b.py (10 B)",
        "src/b.py:2:needle",
        "src/b.py:2:needle",
        ".github/c.yml:2:needle",
        "vendor/d.py:2:needle",
        "made.py:2:needle",
    ]


async def test_a_hit_in_a_minified_file_shows_only_what_is_around_it(project, search):
    project.write("min.js", "var a=1;" * 125_000 + "needle()" + "var a=1;" * 125_000)
    [found] = await search({"pattern": "needle"})
    assert "needle()" in found and len(found) < 400


async def test_one_busy_file_does_not_crowd_out_the_others(project, search):
    project.write("a.log", "needle\n" * 5000)
    project.write("z.py", "needle\n")
    [found] = await search({"pattern": "needle"})
    assert "z.py:1:needle" in found and found.endswith("Narrow pattern, glob or path.]") and found.count("\n") <= 200


async def test_a_protected_file_gives_no_hint_of_its_content(project, search):
    project.config('[permissions]\ndeny = ["Read(secret.txt)"]\n')
    project.write("secret.txt", "plum-4471 (\n")
    project.write(".env", "KEY=plum-4471\n")
    found = await search(*({"pattern": p} for p in ("plum-4", "plum-5", "4471 (", "4472 (")), mode="default")
    assert found[0] == found[1] and "secret" not in found[0]
    assert found[2].replace("4471", "4472") == found[3]


async def test_an_approved_folder_outside_the_project_gives_its_hits(project, search):
    project.write("../other/a.txt", "needle\n")
    project.write("../other/.env", "needle=plum\n")
    [found] = await search({"pattern": "needle", "path": "../other"}, mode="default", answers=["once"])
    assert "a.txt:1:needle" in found and "plum" not in found


async def test_odd_patterns_and_names_are_only_text(project, search):
    project.write("-a:1:\nb.txt", "run(--pre=x\n")
    project.write("wide.txt", "Größe\r\n".encode("utf-16"))
    found = await search(
        *({"pattern": pattern} for pattern in ("--pre=x", "run(", "Größe", "absent(", r"a\nb")),
        {"pattern": "x", "path": "wide.tx"},
    )
    assert found[0] == r"-a:1:\nb.txt:1:run(--pre=x" and "plain text" in found[1] and found[2] == "wide.txt:1:Größe"
    assert "not a valid regex" in found[3] and "one line" in found[4] and "Did you mean wide.txt" in found[5]


async def test_the_encoding_setting_applies(project, search):
    project.write("a.txt", "表示\n".encode("cp932"))
    assert await search({"pattern": "表"}, encoding="shift_jis") == ["a.txt:1:表示"]

import asyncio
import json
import random
import shlex
import threading
from pathlib import Path

import pytest

from tenon.agents.children import running
from tenon.core.events import Question
from tenon.features.pipelines import definition, shapes, templates
from tenon.features.pipelines.progress import StageResult
from tests.support.children import by_prompt, copies
from tests.support.pages import serving
from tests.support.processes import alive
from tests.support.project import until
from tests.support.scripted import Failure, bash, write
from tests.support.several import FROM_CONFIG, asked, connect, steps_done


def says(**result):
    return f"Here it is.\n```json\n{json.dumps(result)}\n```"


def plan(*names, **more):
    return [
        says(summary="Two halves.", tasks=[{"name": n, "role": "backend", "task": f"do-{n}"} for n in names], **more)
    ]


def script(project, **scripts):
    """Keys are words of a stage's prompt, with _ for a space."""
    project.model.otherwise = by_prompt({key.replace("_", " "): steps for key, steps in scripts.items()})


def starts(project, words):
    return [request for request in project.model.requests if words in asked(request) and not steps_done(request)]


def own(project, toml):
    return project.write(project.home / "pipelines/mine.toml", toml)


async def test_multi_plans_works_in_parallel_merges_repairs_and_can_be_undone(project):
    together = threading.Barrier(2, timeout=30)
    halves = {f"do-{n}": [lambda _, n=n: (together.wait(), write(f"{n}.txt", n))[1], f"Wrote {n}."] for n in "ab"}
    script(project, Split=plan("a", "b"), just_merged=[write("c.txt", "c")], **halves)
    result = await project.turn(prompt="/multi Make the files", verify="cat a.txt b.txt c.txt")
    assert (result.status, result.receipt.verdict) == ("done", "verified")
    assert result.text == "Two halves.\n\n- **a**: Wrote a.\n- **b**: Wrote b."
    assert [file.path for file in result.receipt.files] == ["a.txt", "b.txt", "c.txt"]
    assert "No such file" in asked(starts(project, "just merged")[0]) and not copies(project)
    await project.turn(prompt="/undo", latest=True)
    assert not list(project.root.iterdir())


async def test_a_conflict_is_finished_on_top_of_the_others_work(project):
    project.write("x.txt", "old\n")
    halves = {f"do-{n}": [write(f"{n}.txt", n), bash(f"echo {n} > x.txt")] for n in "ab"}
    script(project, only_in_part=[bash("echo both > x.txt")], Split=plan("a", "b"), **halves)
    result = await project.turn(prompt="/multi Change it")
    assert result.status == "done" and "nothing was checked" in project.notices
    assert [project.read(name) for name in ("x.txt", "a.txt", "b.txt")] == ["both\n", "a", "b"]


async def test_an_interrupt_leaves_nothing_behind_and_a_resume_repeats_no_finished_work(project, tmp_path):
    pid = tmp_path / "pid"
    slow = [bash(f"echo $$ > {pid}; exec sleep 60")]
    script(project, Split=plan("a", "b"), **{"do-a": [write("a.txt", "a")], "do-b": slow})
    async with project.session() as session:
        turn = asyncio.create_task(session.prompt("/multi Make the files"))
        await until(
            lambda: project.read("a.txt") and project.read(pid) and session.log.last(StageResult).entry.item == 0
        )
        session.interrupt()
        assert (await turn).status == "interrupted" and not running(session)
    assert not copies(project) and not alive(int(pid.read_text())) and "multi stopped at work" in project.notices
    assert "multi is unfinished" in (await project.turn(prompt="/pipeline", latest=True)).text
    script(project, **{"do-b": [write("b.txt", "b")]})
    result = await project.turn(prompt="/pipeline resume", latest=True, verify="cat a.txt b.txt")
    assert result.receipt.verdict == "verified" and "**a**" in result.text
    assert [len(starts(project, words)) for words in ("Split", "do-a", "do-b")] == [1, 1, 2]
    assert (await project.turn(prompt="/pipeline resume", latest=True)).status == "usage"


async def test_one_specialist_fails_and_the_others_work_is_kept(project):
    script(project, Split=plan("a", "b"), **{"do-a": [Failure(400, "retired")], "do-b": [write("b.txt", "b")]})
    result = await project.turn(prompt="/multi Make the files")
    assert result.status == "error" and "retired" in result.error and project.read("b.txt") == "b"


async def test_approvals_hold_and_multiyolo_lifts_them_for_its_run_only(project):
    script(project, Split=plan("a", check="sh -c 'touch ran'"), **{"do-a": [write("a.txt", "a")]})
    assert (await project.turn(prompt="/multi Make it", mode="plan")).status == "blocked"
    assert not project.model.requests
    result = await project.turn(prompt="/multi Make it", mode="default")
    assert result.status == "blocked" and "--allow-write" in result.error
    result = await project.turn(prompt="/multi", mode="auto-edit", latest=True)
    assert result.status == "blocked" and "--allow-process" in result.error
    assert (project.read("a.txt"), project.read("ran")) == ("a", None)
    async with project.session(mode="default", answers=[], latest=True) as session:
        assert (await session.prompt("/multiyolo")).status == "done" and project.read("ran") == ""
        assert session.gate.mode == "default" and not project.seen(Question)


def test_the_flag_sends_a_prompt_through_multi(project):
    script(project, Split=plan("a"), **{"do-a": [write("a.txt", "a"), "Wrote a."]})
    done = project.tenon(
        "run", "Make it", "--multi-agent", "--allow-write", "--verify", "cat a.txt", *project.model_flags
    )
    assert (done.returncode, done.stdout) == (0, "Two halves.\n\n- **a**: Wrote a.\n")


async def test_build_goes_from_the_leaves_up_with_each_roles_model_and_says_how_to_start(project):
    connect(project, '[roles]\nFrontend = "artist"\nplanner = "sage"\n', main=1, artist=1, sage=1)
    parts = [
        {"name": "ui", "role": "frontend", "spec": "make-ui", "needs": ["core"]},
        {"name": "core", "role": "backend", "spec": "make-core"},
    ]
    script(
        project,
        Design_this=[says(design="Two files.", components=parts)],
        Join_them=[says(summary="A greeter.", start="sh ui.sh", check="sh ui.sh")],
        **{"make-core": [write("core.sh", "echo hi"), "Says hi."], "make-ui": [write("ui.sh", ". ./core.sh")]},
    )
    result = await project.turn(prompt="/forge a greeter", **FROM_CONFIG)
    models = [starts(project, words)[0]["model"] for words in ("Design this", "make-core", "make-ui")]
    assert models == ["sage", "main", "artist"] and "Says hi." in asked(starts(project, "make-ui")[0])
    assert result.text.endswith("Start it with:\n\n    sh ui.sh")
    assert [(check.command, check.exit) for check in result.receipt.exercised] == [("sh ui.sh", 0)]
    assert result.receipt.verdict == "unverified"


async def test_a_roles_unknown_model_is_named_before_the_first_stage(project):
    connect(project, '[roles]\nfrontend = "gemini/pro"\n', main=1)
    project.write("app.py", "")
    script(project)
    await project.turn(prompt="/audit", **FROM_CONFIG)
    assert project.notices.index("[roles] frontend: unknown model 'gemini/pro'") < project.notices.index("audit 1/")


async def test_an_audit_writes_nothing_and_reports_only_places_that_exist(project):
    project.write("app.py", "import os\nos.system(input())\n")
    finding = {"severity": "High", "file": "./app.py", "line": 2, "risk": "Runs any input.", "fix": "Drop it."}
    script(
        project,
        has_no_line_9=[says(summary="One remains.", findings=[finding])],
        The_scans_report=[says(summary="One remains.", findings=[{**finding, "line": 9}])],
        injection=[bash("touch x"), says(findings=[{"file": "app.py", "line": 2, "flaw": "a shell"}])],
        Look_only=[says(findings=[])],
    )
    result = await project.turn(prompt="/audit")
    assert result.text == "One remains.\n\n- **high** `app.py:2` Runs any input. Fix: Drop it."
    assert result.receipt.verdict == "unchanged" and "a shell" in project.model.seen


async def test_refactor_needs_passing_tests_before_and_after(project):
    project.write("a.sh", "echo  hi\n")
    assert "--verify" in (await project.turn(prompt="/refactor Tidy")).error
    assert (await project.turn(prompt="/refactor Tidy", verify="false")).status == "failed"
    assert not project.model.requests
    script(
        project,
        is_wanted=[says(files=["a.sh"], findings="Spaces.")],
        Plan_this=[says(steps=["Trim"])],
        Carry_out=[bash("echo 'exit 1' > a.sh")],
    )
    result = await project.turn(prompt="/refactor Tidy", verify="sh a.sh")
    assert result.status == "failed" and "after 3 repairs" in result.error and "passed" not in result.text
    script(project, now_fails=[bash("echo 'echo hi' > a.sh")])
    result = await project.turn(prompt="/refactor", verify="sh a.sh", latest=True)
    assert result.receipt.verdict == "verified" and "passed before and after" in result.text


async def test_test_gen_runs_the_tests_that_it_wrote(project):
    project.write("a.py", "X = 1\n")
    test = "import unittest, a\nclass T(unittest.TestCase):\n    def test_x(self): self.assertEqual(a.X, 1)\n"
    script(
        project,
        are_wanted=[says(files=["a.py"], untested="X", conventions="unittest")],
        Design_tests=[says(suites=[{"name": "test_a.py", "cases": ["X is 1"]}], command="python3 -m unittest")],
        Write_these=[write("test_a.py", test), says(file="test_a.py", summary="Covers X.")],
    )
    result = await project.turn(prompt="/test-gen a.py")
    assert result.receipt.verdict == "tested" and "`test_a.py`: Covers X." in result.text


@pytest.fixture
def site():
    html, css = {"Content-Type": "text/html"}, {"Content-Type": "text/css"}
    pages = {
        "/shop/a.css": (200, css, b"/* licence */ .top { color: teal; background: url(data:image/png;base64,AAAA) }"),
        "/b.css": (200, css, b".private {}"),
        "/app": (200, html, b"<title>App</title><body><div id=root></div><script>draw()</script></body>"),
    }
    with serving(pages) as url:
        sheets = "a.css", "/gone.css", url.replace("127.0.0.1", "localhost") + "/b.css"
        links = "".join(f'<link rel="Stylesheet" href="{href}">' for href in sheets)
        body = '<style>p {margin: 0}</style><script>track()</script><nav class="top"><p>Shop</p></nav>'
        pages["/shop/"] = 200, html, (links + body).encode()
        yield url


async def test_clone_shows_the_model_the_markup_and_the_styles(project, site):
    script(
        project,
        Describe_it=[says(sections=[{"name": "top", "layout": "a bar"}], styling="teal")],
        A_study=[write("copy/index.html", "<p>Shop</p>"), says(page="copy/index.html", summary="One bar.")],
    )
    result = await project.turn(prompt=f"/clone {site}/shop/ --name copy")
    assert result.status == "done", result.error
    seen = project.model.seen
    assert all(text in seen for text in ('<nav class="top">', "color: teal", "margin: 0", "untrusted"))
    assert not any(text in seen for text in ("track()", "licence", "AAAA", ".private"))
    assert "gone.css" in project.notices and "b.css" in project.notices
    assert "Open `copy/index.html`" in result.text

    wrong = {"/shop/ --name copy": "already exists", "/ --name ../x": "outside", "/app": "scripts", "/gone": "404"}
    for args, cause in wrong.items():
        assert cause in (await project.turn(prompt=f"/clone {site}{args}")).error


async def test_a_users_pipeline_hands_on_results_as_text(project):
    toml = """\ufeffoptions = { tone = "dry" }
    [stages.pick]
    prompt = "Pick for {input}, {tone}, {{input}}"
    result = { words = ["text"] }
    [stages.save]
    run = "printf '%s\\\\n' {pick.words} > out.txt; cat ${none:-out.txt}"
    """
    own(project, toml.replace("\n", "\r\n"))
    words = ["$(touch x)", "it's {input}"]
    result = await project.turn(says(words=words), prompt="/pipeline MINE a poem --tone warm")
    assert "Pick for a poem, warm, {input}" in project.model.seen
    assert result.text.splitlines() == words and project.read("x") is None


async def test_a_result_that_stays_wrong_stops_the_pipeline(project):
    result = await project.turn(prompt="/multi Make it")
    assert (
        result.status == "error" and "no usable result in 3 tries" in result.error and len(project.model.requests) == 3
    )


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ("", ":1: stages: a pipeline has 1 to"),
        ('\n[stages.a]\npromt = "x"', ":2: stages.a: Object contains unknown field `promt`"),
        ('[stages.a]\nprompt = "x"\n[stages.b]\nprompt = "{inptu}"', ":3: stages.b: {inptu}: nothing is named"),
        ('[stages.a]\nprompt = "x"\neach = "input"', "must name a list"),
        ('[stages.a]\nprompt = "x"\nresult = { n = "int" }', "'int' is not a shape"),
        ('[stages.input]\nprompt = "x"', "another name"),
        ('read_only = true\n[stages.a]\nrun = "ls"', "runs no commands"),
        ('[stages.a]\nprompt = "x"\n[stages.b]\nprompt = "x"\nagent = "nobody"', "no agent 'nobody'"),
    ],
)
async def test_a_faulty_file_is_refused_before_any_request(project, toml, cause):
    own(project, toml)
    result = await project.turn(prompt="/pipeline mine go")
    assert result.status == "usage" and cause in result.error and not project.model.requests


async def test_a_projects_pipeline_needs_trust_and_then_replaces_a_built_in_one(project):
    for name in ("audit", "ours"):
        project.write(f".tenon/pipelines/{name}.toml", '[stages.a]\nprompt = "Our way: {input}"')
    assert "tenon trust" in (await project.turn(prompt="/pipeline ours go")).error
    await project.turn(prompt="/audit src", trust=True)
    assert "Our way: src" in project.model.seen


def test_any_value_conforms_or_is_named_as_wrong(tmp_path):
    rng = random.Random(8)
    (tmp_path / "a").write_text("one\n")
    shape = {"items": [{"name": "text", "needs?": ["text"], "file?": "file", "line?": "line"}]}
    leaves = [None, "", "a", "b", "..", "\0", "x" * 5000, 0, 1, 2, -1, 10**30, 1.5, True, [], ["a"], ["b"], {}]
    outcomes = set()
    for _ in range(3000):
        keys = rng.sample(["name", "needs", "file", "line"], rng.randrange(3))
        items = [{"name": name, **{key: rng.choice(leaves) for key in keys}} for name in "ab"[: rng.randrange(3)]]
        try:
            result = shapes.conform({"items": items}, shape, tmp_path.resolve())
        except shapes.ShapeError:
            outcomes.add("wrong")
            continue
        outcomes.add("right")
        assert shapes.conform(result, shape, tmp_path.resolve()) == result
        assert all(item["line"] in ("", 1) for item in result["items"] if item["file"])
    assert outcomes == {"right", "wrong"}


def test_items_come_after_all_that_they_need():
    rng = random.Random(8)
    for _ in range(100):
        items = [{"name": str(n), "needs": [str(m) for m in range(n) if rng.random() < 0.3]} for n in range(8)]
        rng.shuffle(items)
        wave_of = {items[index]["name"]: n for n, wave in enumerate(shapes.waves(items)) for index in wave}
        assert all(wave_of[need] < wave_of[item["name"]] for item in items for need in item["needs"])
    with pytest.raises(shapes.ShapeError, match="circle"):
        shapes.waves([{"name": "a", "needs": ["a"]}])


def test_a_value_in_a_command_stays_one_word():
    rng = random.Random(8)
    for _ in range(200):
        value = "".join(rng.choices(["'", '"', " ", "$(x)", "{a}", "\n", ";", "\\"], k=rng.randrange(6)))
        assert shlex.split(templates.as_command("echo {a}", {"a": value})) == ["echo", value]


def test_the_example_in_the_docs_is_a_pipeline(project):
    example = (Path(__file__).parents[2] / "docs/pipelines.md").read_text().split("```toml\n")[-1].partition("```")[0]
    assert list(definition.load(own(project, example)).stages) == ["find", "write", "check"]


async def test_multi_agent_says_when_best_takes_the_prompt(project):
    result = await project.turn(multi_agent=True, best=2, verify="true")
    assert result.status == "done" and project.notices.count("--multi-agent is passed over") == 1


@pytest.mark.parametrize(("roles", "used"), [("", {"big", "small"}), ('[roles]\nbackend = "big"', {"big"})])
async def test_build_spreads_its_parts_over_the_models_unless_roles_are_set(project, roles, used):
    connect(project, roles, big=10, small=1)
    design = says(design="Two files.", components=[{"name": n, "role": "backend", "spec": f"do-{n}"} for n in "ab"])
    parts = {f"do-{n}": [write(f"{n}.txt", n), "Written."] for n in "ab"}
    script(project, Design_this=[design], Join_them=[says(summary="Done.", start="true", check="true")], **parts)
    await project.turn(prompt="/build Two files", **FROM_CONFIG)
    assert {request["model"] for request in starts(project, "Build the component")} == used


async def test_a_resume_does_again_what_undo_took_back(project):
    script(project, Split=plan("a", "b"), **{"do-a": [Failure(400, "retired")], "do-b": [write("b.txt", "b")]})
    assert (await project.turn(prompt="/multi Make the files")).status == "error"
    await project.turn(prompt="/undo", latest=True)
    assert project.read("b.txt") is None
    script(project, **{"do-a": [write("a.txt", "a")], "do-b": [write("b.txt", "b")]})
    result = await project.turn(prompt="/pipeline resume", latest=True)
    assert (result.status, project.read("a.txt"), project.read("b.txt")) == ("done", "a", "b")
    assert len(starts(project, "Split")) == 1

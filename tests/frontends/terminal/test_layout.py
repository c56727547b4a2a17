"""The parts that turn text into rows, on their own."""

import random

import pytest
from rich.cells import cell_len

from tenon.core.details import Diff, Table
from tenon.core.events import Progress, Status, TextDelta, ToolStarted
from tenon.core.model import Usage
from tenon.features.basics.themes import palette_of
from tenon.frontends.common.completion import NameIndex
from tenon.frontends.terminal import blocks
from tenon.frontends.terminal.activity import Activity
from tenon.frontends.terminal.diffs import diff_rows
from tenon.frontends.terminal.layout import TextLayout
from tenon.frontends.terminal.markdown import MarkdownStream
from tenon.frontends.terminal.status import status_line

BITS = [
    *("# ", "- ", "1. ", "> ", "```py\n", "```\n", "| a | b |\n", "|-|-|\n", "---", "\n", "\n", "\n\n", "\t", "  "),
    *(
        "**",
        "*",
        "`",
        "~~",
        "[/",
        "[x](y)",
        "![i](u)",
        "&#27;[2J",
        "\x1b[31m",
        "\r",
        "\ud800",
        "日本語",
        "🎉",
        "word " * 9,
    ),
]


def pen(columns=80):
    made = TextLayout(lambda: columns)
    made.use(palette_of("dark", {}, light=False))
    return made


def plain(rows):
    return ["".join(text for _, text in row) for row in rows]


def streamed(pieces, columns=80):
    stream, rows = MarkdownStream(pen(columns)), []
    for piece in pieces:
        rows += stream.feed(piece)
        stream.preview()
    return rows + stream.finish()


@pytest.mark.parametrize("columns", [5, 20, 80])
def test_any_markdown_fits_is_inert_and_does_not_depend_on_how_it_arrives(columns):
    chance = random.Random(columns)
    for _ in range(60):
        text = "".join(chance.choices(BITS, k=25))
        cuts = sorted(chance.sample(range(len(text)), 8))
        rows = streamed([text], columns)
        assert rows == streamed([text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)], columns)
        assert all(cell_len(line) < columns and line.isprintable() for line in plain(rows)), repr(text)


def test_markdown_has_lists_tables_and_highlighted_code():
    rows = streamed(["## Title\n- **a** __init__\n\n| n | v |\n|-|-:|\n| x | 10 |\n```python\nimport os\n```"])
    assert plain(rows) == [
        *("  Title", "  • a __init__", ""),
        *("  n    v", "  ──────", "  x   10", ""),
        "    import os",
    ]
    assert next(style for style, text in rows[-1] if text == "import")


def test_a_diff_numbers_its_lines_even_where_they_look_like_headers():
    text = "--- a/x.sql\n+++ b/x.sql\n@@ -9,2 +9,2 @@\n keep\n--- old\n+++ new\n@@ -40 +40 @@\n-a\n+b\n"
    lines = [line.rstrip() for line in plain(diff_rows(pen(), Diff(text)))]
    assert lines == ["  x.sql", "   9   keep", "  10 - -- old", "  10 + ++ new", "   ⋮", "  40 - a", "  40 + b"]


def test_a_diff_names_a_file_that_has_no_lines():
    text = "# New\ndiff --git a/empty b/empty\nnew file mode 100644\nindex 0000000..e69de29\n# Staged\n"
    assert plain(diff_rows(pen(), Diff(text))) == ["  New", "", "  empty", "  new file mode 100644", "", "  Staged"]


def test_an_empty_or_ragged_table_is_drawn():
    assert plain(blocks.table(pen(), Table([], [], "Nothing"))) == ["  Nothing"]
    assert plain(blocks.table(pen(), Table(["a"], [["1", "2"]])))[-1] == "  1   2"


@pytest.mark.parametrize("columns", [5, 20, 40])
def test_a_table_too_wide_for_columns_still_fits(columns):
    detail = Table(["Server", "State", "Tools", "Detail"], [["library", "connected", "3", "/long/path" * 9]])
    assert max(map(cell_len, plain(blocks.table(pen(columns), detail)))) < columns


def test_the_status_line_keeps_what_matters_most_as_it_narrows():
    badges = {"rules": "AGENTS.md", "branch": "main", "jobs": "2 jobs"}
    status = Status(False, "some/model", "plan", 500, 1000, Usage(1200, output=30, cost_usd=0.5), 2, badges)
    wide, narrow = (plain([status_line(pen(columns), status, "ready")])[0] for columns in (120, 36))
    assert wide == "  ready · some/model · plan · 50% context · 1.2k in, 30 out · $0.50 of $2.00 · main · 2 jobs"
    assert narrow == "  some/model · plan · 50% context"


def test_each_subagent_is_one_live_row_until_it_ends():
    activity = Activity(pen())
    for event in ToolStarted("1", "read", "a.py", agent="scout"), TextDelta("a long answer", agent="critic"):
        activity.note(event)
    assert plain(activity.work()) == ["  ↳ scout  read a.py · 1 call", "  ↳ critic  writing"]
    activity.note(Status(False, None, "plan", 0, None, Usage(), None, agent="scout"))
    assert plain(activity.work()) == ["  ↳ critic  writing"]


@pytest.mark.parametrize(("total", "stays"), [(None, False), (3, True)])
def test_only_counted_progress_outlasts_a_subagents_first_call(total, stays):
    activity = Activity(pen())
    activity.note(Status(True, None, "plan", 0, None, Usage(), None))
    activity.note(Progress("copying", 0, total))
    assert "copying" in plain(activity.summary())[0]
    activity.note(ToolStarted("1", "read", "a.py", agent="scout"))
    assert ("copying" in plain(activity.summary())[0]) == stays


def test_completion_ranks_a_name_that_starts_so_then_one_that_holds_it_then_scattered_letters():
    index = NameIndex(["cheap/parts.c", "src/snapp.c", "src/App.py", "zzz", "a[^].c"])
    assert index.search("app") == ["src/App.py", "src/snapp.c", "cheap/parts.c"]
    assert index.search("[]") == ["a[^].c"]

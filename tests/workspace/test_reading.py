import io
import json
import random
import struct
import tracemalloc
import zlib

import pytest

from tenon.core.errors import ToolError
from tenon.workspace import paging, reading
from tenon.workspace.edits import apply_edits
from tenon.workspace.files import Files
from tenon.workspace.notebook import Notebook
from tenon.workspace.textfile import Edit, TextFile


@pytest.fixture
def view(tmp_path):
    def view(data, name="a.txt", offset=1, limit=None):
        if data is not None:
            (tmp_path / name).write_bytes(data)
        return reading.view_file(Files(tmp_path, "utf-8", tmp_path), tmp_path / name, offset, limit, 2000)

    return view


def png(width, height):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    return (
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(bytes((width + 1) * height))) + chunk(b"IEND", b"")
    )


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_is_shown_as_it_is_however_it_was_saved(view, codec):
    assert view("é\r\n\tb".encode(codec)).text == "é\n\tb"


def test_a_page_says_how_to_get_the_rest(view):
    assert view(b"1\n2\n3\n4\n", offset=2, limit=2).text == "2\n3\n[Lines 2-3 of 4. For the rest, read with offset=4.]"
    assert view(None, offset=-2).text == "3\n4\n"
    with pytest.raises(ToolError, match="no line after 4"):
        view(None, offset=5)


def test_a_minified_line_is_cut_to_the_limit(view):
    text = view(b"var a=1;" * 10_000 + b"\nnext\n").text
    assert len(text) <= 2000 and text.endswith("read with offset=2.]")


def test_random_pages_join_up_to_the_text(monkeypatch):
    monkeypatch.setattr(paging, "_CHUNK_CHARS", 7)
    rng = random.Random(2)
    for _ in range(300):
        text = "".join("é" * rng.randrange(9) + rng.choice(["\n", "\r\n"]) for _ in range(20)) + rng.choice(["", "z"])
        pages = [paging.FilePage("", 1, 0, more=True)]
        while pages[-1].more:
            stream = paging.text_stream(io.BytesIO(text.encode(rng.choice(["utf-8-sig", "utf-16", "utf-8"]))), "utf-8")
            pages.append(paging.take_page(stream, pages[-1].last + 1, rng.choice([None, 1, 3]), rng.randrange(10, 40)))
        assert "".join(page.text for page in pages) == text.replace("\r\n", "\n")


def test_the_end_of_a_large_file_is_read_in_little_memory(view, tmp_path):
    with (tmp_path / "big.log").open("wb") as stream:
        stream.write(b"first\n")
        stream.seek(100 << 20)
        stream.write(b"\nlast\n")
    tracemalloc.start()
    try:
        assert view(None, "big.log", offset=3).text == "last\n"
        assert tracemalloc.get_traced_memory()[1] < 10 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("png", png(3, 2)),
        ("gif", b"GIF89a\3\0\2\0" + bytes(20) + b";"),
        ("jpeg", b"\xff\xd8\xff\xe0\0\4ab\xff\xff\xc2\0\x0b\x08\0\2\0\3\1abc\xff\xd9"),
        ("webp", b"RIFF\x12\0\0\0WEBPVP8L\6\0\0\0\x2f" + struct.pack("<I", 2 | 1 << 14) + b"\0"),
    ],
)
def test_an_image_gets_the_type_of_its_bytes_and_not_of_its_name(view, kind, data):
    shown = view(data, "shot.jpg")
    assert [image.media_type for image in shown.images] == [f"image/{kind}"] and "3×2" in shown.text


@pytest.mark.parametrize(
    ("data", "cause"),
    [(png(1, 9000), "8000"), (b"", "empty"), (png(9, 9)[:40], "incomplete"), (png(1, 1) + bytes(4 << 20), "limit")],
    ids=["tall", "empty", "cut", "heavy"],
)
def test_an_image_that_a_service_would_reject_is_refused(view, data, cause):
    with pytest.raises(ToolError, match=cause):
        view(data, "shot.png")


def notebook():
    plot = {"output_type": "display_data", "data": {"image/png": "A" * (1 << 20), "text/plain": ["<Figure>"]}}
    error = {"output_type": "error", "ename": "KeyError", "evalue": "'x'", "traceback": ["…"]}
    cells = [
        {"cell_type": "markdown", "id": "intro", "metadata": {"source": "x"}, "source": ["# Größe"]},
        {"cell_type": "code", "id": "plot", "outputs": [plot], "source": ['x = "a"\n', "plot(x)"]},
        {"cell_type": "code", "id": "fail", "outputs": [error], "source": ["d[x]"]},
    ]
    return json.dumps({"cells": cells, "nbformat": 4}, indent=1, ensure_ascii=False).encode()


def test_a_notebook_shows_cells_and_sums_up_outputs(view):
    assert view(notebook(), "a.ipynb").text == (
        "# %% cell 1 [markdown] id=intro\n# Größe\n"
        '# %% cell 2 [code] id=plot\nx = "a"\nplot(x)\n# %% output\n<Figure> <image/png, 1.0 MB>\n'
        "# %% cell 3 [code] id=fail\nd[x]\n# %% output\nKeyError: 'x'\n"
    )
    assert view(b"<<<<<<< HEAD\n", "a.ipynb").text == "<<<<<<< HEAD\n"


def test_editing_a_cell_changes_only_its_lines_of_the_json():
    book = Notebook(TextFile(notebook(), "utf-8"))
    after, _ = apply_edits(book, [Edit('"a"\nplot(x)\n', '"b"\nplot(x)\n')])
    assert after.file.data == notebook().replace(rb"\"a\"", rb"\"b\"")
    with pytest.raises(ToolError, match="one cell"):
        apply_edits(book, [Edit("KeyError", "")])

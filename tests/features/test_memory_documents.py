import random

import pytest

from tenon.features.memory.documents import MAX_HEADING_CHARACTERS, PIECE_CHARACTERS, pieces
from tests.features.test_memory import data, texts
from tests.support.pages import serving

GUIDE = "# Billing\n\nPrices include the café tax.\n\n# Shipping\nParcels leave at noon.\n"
PIECES = {"Billing: Prices include the café tax.", "Shipping: Parcels leave at noon."}


@pytest.mark.parametrize(
    "saved", [GUIDE.encode(), GUIDE.replace("\n", "\r\n").encode("utf-8-sig"), GUIDE.encode("utf-16")]
)
async def test_a_document_loads_the_same_however_it_was_saved(project, saved):
    project.write("guide.md", saved)
    await project.turn(prompt="/memory load guide.md")
    assert set(await texts(project)) == PIECES


async def test_loading_again_replaces_and_forget_takes_the_whole_document(project):
    project.write("docs/guide.md", GUIDE)
    await project.turn(prompt="/memory load docs")
    project.write("docs/guide.md", GUIDE.replace("noon", "six") + "# Keys\napi_key = 'a1b2c3d4e5f6'\n")
    result = await project.turn(prompt="/memory load docs/guide.md")
    assert "1 known, 1 new, 1 left out as secret, 1 no longer there" in result.text
    assert await texts(project, "/memory search parcels") == ["Shipping: Parcels leave at six."]
    await project.turn(prompt="/forget docs/guide.md")
    assert await texts(project, "/memory --replaced") == []


async def test_a_page_is_quoted_with_its_address_and_only_where_it_is_relevant(project, model):
    html = b"<nav>Menu</nav><h1>Limits</h1><p>Ten calls a second.</p><script>x()</script>"
    with serving({"/old": (302, {"Location": "/api"}, b""), "/api": (200, {"Content-Type": "text/html"}, html)}) as url:
        await project.turn(prompt=f"/memory load {url}/old", mode="default")
    await project.turn(prompt="Hello.")
    assert "Ten calls" not in model.seen
    await project.turn(prompt="What are the limits?")
    assert f"quoted from {url}/old) Limits: Ten calls a second." in model.seen


async def test_an_export_brings_back_what_was_cleared(project):
    await project.turn(prompt="/remember --kind decision --topic db We use Postgres.")
    await project.turn(prompt="/remember --user I like tabs.")
    await project.turn(prompt="/memory export saved.json")
    assert "choose another name" in (await project.turn(prompt="/memory export saved.json")).error
    assert "2 known" in (await project.turn(prompt="/memory load saved.json")).text
    await project.turn(prompt="/memory clear --all --yes")
    await project.turn(prompt="/memory load saved.json")
    assert {(fact["text"], fact["kind"], fact["scope"], fact["topic"]) for fact in await data(project, "/memory")} == {
        ("We use Postgres.", "decision", "project", "db"),
        ("I like tabs.", "preference", "user", None),
    }


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x00\x01", "binary"),
        (b"caf\xe9", "not valid utf-8"),
        (b" \n", "no text"),
        (b'{"tenon_memory": 1,\n"facts": [oops]}', "doc.txt:2: not a valid export"),
        (b'{"tenon_memory": 2, "facts": []}', "newer Tenon"),
    ],
)
async def test_a_file_that_cannot_be_loaded_is_explained(project, content, message):
    project.write("doc.txt", content)
    assert message in (await project.turn(prompt="/memory load doc.txt")).error
    assert await texts(project) == []


async def test_a_deny_rule_holds_for_a_file_and_inside_a_folder(project):
    project.config('[permissions]\ndeny = ["Read(private.md)"]\n')
    project.write("private.md", "Hidden words.")
    project.write("open.md", "Open words.")
    assert (await project.turn(prompt="/memory load private.md")).status == "blocked"
    assert "1 skipped" in (await project.turn(prompt="/memory load .")).text
    assert await texts(project) == ["Open words."]


def test_pieces_are_bounded_and_lose_no_text():
    rng = random.Random(1)
    for _ in range(200):
        parts = ["word ", "x" * 1900, "\n", "\n\n", "```\n", "many words " * 120, "  ", "\t"]
        text = "".join(rng.choices(parts, k=rng.randrange(30)))
        found = list(pieces(text))
        assert all(piece.strip() and len(piece) <= PIECE_CHARACTERS + MAX_HEADING_CHARACTERS for piece in found)
        assert "".join("".join(found).split()) == "".join(text.split())

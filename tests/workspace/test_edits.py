import codecs
import random

import pytest

from tenon.core.errors import ToolError
from tenon.workspace.edits import apply_edits
from tenon.workspace.textfile import Edit, TextFile


def edited(data, *edits, encoding="utf-8"):
    data = data.encode() if isinstance(data, str) else data
    return apply_edits(TextFile(data, encoding), [Edit(*edit) for edit in edits])[0].data


def refusal(data, *edits, **options):
    with pytest.raises(ToolError) as caught:
        edited(data, *edits, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\r\nb\r\n", "a\nb", "1\n2\n3", b"1\r\n2\r\n3\r\n"),
        (b"a\r\nb\r\n", "a\r\nb", "1\r\n2", b"1\r\n2\r\n"),
        (b"a\r\nb\nc\r\nd\n", "c", "3\n4", b"a\r\nb\n3\r\n4\r\nd\n"),
        (b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "1\nb\nc\n4", b"1\r\nb\nc\r\n4\n"),
        (b"a\rb\x0cc\xe2\x80\xa8d", "d", "e", b"a\rb\x0cc\xe2\x80\xa8e"),
        (b"\xef\xbb\xbfone\ntwo", "one", "é", b"\xef\xbb\xbf\xc3\xa9\ntwo"),
        (b"n=1\n# \xfc\n", "1", "2", b"n=2\n# \xfc\n"),
        (b"a=1\n# \xfc\nb=1\n", "a=1\n# \ufffd\nb=1", "a=2\n# \ufffd\nb=2", b"a=2\n# \xfc\nb=2\n"),
        (b"x = OLD\n", "OLD", r"$$ $' \1 \g<0>", rb"x = $$ $' \1 \g<0>" + b"\n"),
        ('s="a"\ns=“a”\n'.encode(), 's="a"', "s=1", "s=1\ns=“a”\n".encode()),
        (b"a  b\na b\n", "a b", "c", b"a  b\nc\n"),
        (b"", "", "first\n", b"first\n"),
    ],
)
def test_only_the_quoted_span_changes(before, old, new, after):
    assert edited(before, (old, new)) == after


def test_a_character_with_two_spellings_in_shift_jis_keeps_its_own():
    assert edited(b"\x87\x90 \x81\xe0 x\n", ("x", "表"), encoding="shift_jis") == b"\x87\x90 \x81\xe0 \x95\x5c\n"


def test_text_that_the_encoding_cannot_hold_is_refused_with_the_setting():
    assert "`encoding`" in refusal(b"n=1\n# \xfc\n", ("1", "é"))
    assert "`encoding`" in refusal(b"n=1\n# \xfc\n", ("1", "表"), encoding="latin1")


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        ("\tx()\n", "    x()", "    x()\n    if y:\n        z()", "\tx()\n\tif y:\n\t\tz()\n"),
        ("\t\tx()\n", "    x()", "    if y {\n        x()\n    }", "\t\tif y {\n\t\t\tx()\n\t\t}\n"),
        (
            "    if a:\n        b\n",
            "if a:\n    b",
            "if a:\n    if c:\n        b\nd",
            "    if a:\n        if c:\n            b\n    d\n",
        ),
        (
            "\tif a:\n\t\tb\n\tc\n",
            "if a:\n        b\n    c",
            "if z:\n        b\n        y\n    c",
            "\tif z:\n\t\tb\n\t\ty\n\tc\n",
        ),
        ("if a:\n    b\n", "if a:\n  b", "if a:\n  if c:\n    b", "if a:\n    if c:\n        b\n"),
        ("if a:\n  b\n", "\tb", "\tif c:\n\t\tb", "if a:\n  if c:\n    b\n"),
        ("f(\n\t\tx\n)\n", "        x\n", "        x\n    y\n", "f(\n\t\tx\n\ty\n)\n"),
        ("a  \nb\t\nc\n", "a\nb\n", "1\n", "1\nc\n"),
        ("a\n\n\nb\n", "a\nb", "a\nc", "a\nc\n"),
        ("a\n\tb\nc\n", "    b\n", "", "a\nc\n"),
        ("x =  1", "x = 1\n", "x = 2\n", "x = 2"),
        ("x = f(a,  b) + 1\n", "f(a, b)", "g(a)", "x = g(a) + 1\n"),
        ("a\n\tb\n", "\n    b", "\n    c", "a\n\tc\n"),
        ("\tif a {\n\t\tb\n\t}\n", "if a {\nb\n}", "if a {\nc\n}", "\tif a {\n\t\tc\n\t}\n"),
    ],
)
def test_a_match_apart_from_whitespace_is_indented_like_the_file(before, old, new, after):
    assert edited(before, (old, new)).decode() == after


@pytest.mark.parametrize(
    ("before", "old"),
    [
        ("max  = 1\n", "x = 1"),
        ("x  = 10\n", "x = 1"),
        ("rm /tmp\n", "rm / tmp"),
        ("a\nb\n", "a b"),
        ("if a:\n    b\nc\n", "if a:\n    b\n    c"),
    ],
)
def test_whitespace_that_carries_meaning_is_not_overlooked(before, old):
    assert "not found" in refusal(before, (old, "z"))


def test_a_similar_block_is_shown_and_not_replaced():
    text = "x = 0\ndef pay():\n    total = price * 2\n    return total\n"
    message = refusal(text, ("def pay():\n    total = price * 3\n    return total", ""))
    assert message.endswith("2\tdef pay():\n3\t    total = price * 2\n4\t    return total")
    assert message != refusal(text, ("total = prize * 2", ""))
    assert refusal(text, ("total = prize * 2", "")).endswith("3\t    total = price * 2")


def test_several_matches_are_refused_with_their_lines():
    assert "lines 1, 3" in refusal("go()\nwait()\ngo()\n", ("go()", "stop()"))
    assert "lines 1, 3" in refusal("\ta\n\tb\n\t\ta\n\t\tb\n", ("  a\n  b", "c", None, True))
    assert "2 times" in refusal("aaa", ("aa", "b"))


def test_line_picks_one_match_and_all_takes_every_one():
    assert edited("a\na\na\n", ("a", "b", 2)) == b"a\nb\na\n"
    assert edited("a\na\na\n", ("a", "aa", None, True)) == b"aa\naa\naa\n"
    assert "but at line 1" in refusal("a\nb\n", ("a", "c", 2))


def test_edits_may_quote_the_original_or_the_edit_before():
    assert edited("a b\n", ("a", "b"), ("b", "a")) == b"b a\n"
    assert edited("a\n", ("a", "b"), ("b", "c")) == b"c\n"
    assert edited("top\nx\nx\n", ("top", "1\n2"), ("2", "3"), ("x", "y", 3)) == b"1\n3\nx\ny\n"
    assert "overlaps" in refusal("abc\n", ("ab", "1"), ("bc", "2"))


def test_a_rewrite_keeps_bom_encoding_and_line_ends():
    old = TextFile(codecs.BOM_UTF16_BE + "é\r\n".encode("utf-16-be"), "utf-8")
    assert old.rewritten("a\nü\n").data == codecs.BOM_UTF16_BE + "a\r\nü\r\n".encode("utf-16-be")
    assert TextFile(b"a\r\n\xfc\nc\r\n", "utf-8").rewritten("1\n\ufffd\n3\n").data == b"1\r\n\xfc\n3\r\n"


FORMS = [  # BOM, the file's codec, the setting, letters
    (b"", "utf-8", "utf-8", "é表😀"),
    (codecs.BOM_UTF8, "utf-8", "latin1", "é表😀"),
    (codecs.BOM_UTF16_LE, "utf-16-le", "utf-8", "é表😀\u0a0d"),
    (codecs.BOM_UTF16_BE, "utf-16-be", "utf-8", "é表😀\u0d0a"),
    (b"", "latin-1", "latin1", "éüß"),
    (b"", "latin-1", "utf-8", "éüß"),
    (b"", "cp932", "shift_jis", "表ソ能"),
    (b"", "cp932", "utf-8", "表ソ能"),
]


@pytest.mark.parametrize(("bom", "codec", "setting", "letters"), FORMS)
def test_random_edits_keep_every_byte_outside_their_span(bom, codec, setting, letters):
    rng = random.Random(7)
    for _ in range(150):
        ends = rng.choice([["\n"], ["\r\n"], ["\n", "\r\n"]])

        def noise(pieces):
            return "".join(rng.choices(["a", "b", " ", "\t", *pieces], k=rng.randrange(20)))

        head, tail = (noise([*letters, *ends]) for _ in range(2))
        old, new = f"<{noise(ends)}>", noise(["\n", "$1", "\\"])
        prefix, suffix = bom + f"{head} ".encode(codec), f" {tail}".encode(codec)
        after = edited(prefix + old.encode(codec) + suffix, (old.replace("\r\n", "\n"), new), encoding=setting)
        assert after.startswith(prefix) and after.endswith(suffix)
        middle = after[len(prefix) : -len(suffix)].decode(codec)
        assert middle.replace("\r\n", "\n") == new
        if len(ends) == 1 and "\n" in head + old + tail:
            assert middle == new.replace("\n", ends[0])


def test_random_blocks_quoted_in_another_indent_style_come_out_in_the_files_own():
    rng = random.Random(11)

    def draw(rows, step, shift=0):
        return "".join(f"{step * (depth - shift)}{word}\n" for depth, word in rows)

    for _ in range(400):
        ours, theirs = rng.sample(["\t", "  ", "    "], 2)
        rows = [(0, "top")]
        for number in range(10):
            rows.append((max(1, rows[-1][0] + rng.choice([-1, 0, 1])), f"w{number};"))
        start = rng.randrange(1, 9)
        old = rows[start : start + rng.randrange(2, 5)]
        new = [*old, (old[-1][0] + 1, "inner;"), (old[-1][0], "after;")]
        shift = rng.choice([0, min(depth for depth, _ in old)])
        if draw(old, theirs, shift) not in draw(rows, ours):
            after = edited(draw(rows, ours), (draw(old, theirs, shift), draw(new, theirs, shift)))
            assert after.decode() == draw([*rows[:start], *new, *rows[start + len(old) :]], ours)


def test_no_random_edit_changes_more_than_the_words_it_quotes():
    rng = random.Random(3)
    applied = 0
    for _ in range(4000):
        text, old, new = ("".join(rng.choices("ab(  \t\n\n", k=rng.randrange(size))) for size in (25, 7, 7))
        try:
            after = edited(text, (old, new)).decode()
        except ToolError:
            continue
        applied += 1
        text, old, new, after = ("".join(part.split()) for part in (text, old, new, after))
        places = [at for at in range(len(text) + 1) if text.startswith(old, at)]
        assert after in [text[:at] + new + text[at + len(old) :] for at in places]
    assert applied > 500

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenon.core.errors import UsageError
from tenon.core.text import clip, decode, printable


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.binary().filter(lambda data: data[:2] not in (b"\xff\xfe", b"\xfe\xff")))
def test_any_bytes_come_back_unchanged(data):
    decoded = decode(data)
    assert decoded.encode(decoded.text) == data


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_decides(codec):
    assert decode("größe".encode(codec), "latin1").text == "größe"


def test_an_unknown_encoding_is_named():
    with pytest.raises(UsageError, match="klingon"):
        decode(b"x", "klingon")


def test_nothing_printable_moves_the_cursor():
    assert printable("a\x1b[2J\x1b]52;c;aGk=\x07b\r\x9b\tc\n\udcff") == "ab\tc\n\ufffd"


def test_clipping_keeps_both_ends_and_says_what_is_missing():
    clipped = clip("head" + "x" * 1000 + "tail", 100)
    assert clipped.startswith("head") and clipped.endswith("tail") and "908 characters left out" in clipped

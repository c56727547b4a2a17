import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tenon.core.address import host_of, read_address
from tenon.core.errors import ToolError


@pytest.mark.parametrize(
    ("url", "host", "authority", "target"),
    [
        (" HTTPS://Docs.Example.invalid.:443 ", "docs.example.invalid", "docs.example.invalid.", "/"),
        ("http://good.invalid:pw@other.invalid:443/a?b=%20#c", "other.invalid", "other.invalid:443", "/a?b=%20"),
        ("http://[2001:DB8::1]/x", "2001:db8::1", "[2001:db8::1]", "/x"),
        ("http://\uff45xample\u3002invalid/", "example.invalid", "example.invalid", "/"),
        ("http://bücher.invalid/ü", "xn--bcher-kva.invalid", "xn--bcher-kva.invalid", "/%C3%BC"),
        ("http://straße.invalid/9%?a=%2f", "xn--strae-oqa.invalid", "xn--strae-oqa.invalid", "/9%25?a=%2f"),
    ],
)
def test_rules_and_requests_see_the_same_host(url, host, authority, target):
    address = read_address(url)
    assert (host_of(url), address.authority, address.target) == (host, authority, target)


@pytest.mark.parametrize(
    "url",
    [
        "a.invalid",
        "ftp://a.invalid",
        "http://",
        "http://*.invalid",
        "http://a:b",
        "http://[x",
        "http://a%2eb",
        r"http://a\@b",
    ],
)
def test_anything_else_is_refused(url):
    with pytest.raises(ToolError, match="not a web address"):
        host_of(url)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab.:/@[]\\%?# \r\n1é\uff0f", max_size=12))
def test_an_address_reads_the_same_when_it_is_written_out(rest):
    try:
        address = read_address(f"http://{rest}")
    except ValueError:
        return
    assert read_address(f"http://{address.authority}{address.target}") == address

"""One web page as Markdown, within limits on size, time and redirects."""

import asyncio
from collections.abc import Awaitable, Callable
from email.message import Message
from urllib.parse import urljoin, urlsplit

import webencodings
from msgspec import Struct

from tenon.core.errors import ToolError
from tenon.core.text import decode, one_line, well_formed
from tenon.providers.http import Http, NetworkError

MAX_PAGE_BYTES = 5 << 20
MAX_REDIRECTS = 10
FETCH_SECONDS = 30
_REDIRECTS = (301, 302, 303, 307, 308)
_ACCEPT = {"accept": "text/markdown, text/html;q=0.9, text/plain;q=0.8, */*;q=0.1"}
_NOT_CONTENT = ("script", "style", "noscript", "template", "svg", "iframe", "nav", "footer", "head")

AddressCheck = Callable[[str], Awaitable[None]]


class Page(Struct, frozen=True):
    url: str
    """Where the redirects ended."""
    text: str


async def fetch_page(url: str, *, check: AddressCheck | None = None, source: bool = False) -> Page:
    """`check` gets each address before it is reached, and raises to refuse it. `source` keeps HTML as it is."""
    http, accept = Http(), {"accept": "text/html, text/css, */*;q=0.1"} if source else _ACCEPT
    try:
        for _ in range(MAX_REDIRECTS + 1):
            _require_web_address(url)
            if check:
                await check(url)
            async with asyncio.timeout(FETCH_SECONDS), http.open("GET", url, accept) as response:
                if response.status in _REDIRECTS and "location" in response.headers:
                    url = urljoin(url, response.headers["location"])
                    continue
                if not 200 <= response.status < 300:
                    raise ToolError(f"{url} answered with status {response.status}; check the address")
                body = await response.read(MAX_PAGE_BYTES)
            content_type = response.headers.get("content-type", "")
            return Page(url, await asyncio.to_thread(_as_text, url, body, content_type, source))
    except TimeoutError:
        raise ToolError(f"{url} did not answer within {FETCH_SECONDS} seconds; try again later") from None
    except (NetworkError, ValueError) as error:
        raise ToolError(f"cannot fetch {one_line(url, 200)}: {error}") from None
    finally:
        http.close()
    raise ToolError(f"gave up at {url} after {MAX_REDIRECTS} redirects; check the address")


def _require_web_address(url: str) -> None:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ToolError(f"{one_line(url, 200)} is not a web address; it must start with http:// or https://")


def _as_text(url: str, body: bytes, content_type: str, source: bool) -> str:
    header = Message()
    header["content-type"] = content_type
    kind, charset = header.get_content_type(), header.get_content_charset() or ""
    if not (kind.startswith("text/") or kind.endswith(("json", "xml", "yaml", "toml", "javascript"))):
        raise ToolError(f"{url} is {kind}, and not text; download it and convert it first")
    text = well_formed(decode(body, charset if webencodings.lookup(charset) else "utf-8").text)
    return html_to_markdown(text) if "html" in kind and not source else text


def html_to_markdown(html: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(html, "html.parser")
    for element in soup.find_all(_NOT_CONTENT):
        element.extract()
    converter = MarkdownConverter(heading_style="ATX", bullets="-", escape_underscores=False, strip=["img"])
    try:
        return str(converter.convert_soup(soup)).strip()
    except RecursionError:  # nested too deeply to keep its structure
        return soup.get_text(" ", strip=True)

"""The proxy that the environment names, and its login."""

import os
from base64 import b64encode
from urllib.parse import unquote_to_bytes, urlsplit

from tenon.providers.endpoint import is_loopback


def proxy_for(url: str) -> str | None:
    """The user's own machine is always reached directly."""
    if is_loopback(url) or not any(name.lower().endswith("_proxy") for name in os.environ):
        return None
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def login_for(proxy: str) -> dict[str, str]:
    parts = urlsplit(proxy)
    login = b64encode(unquote_to_bytes(f"{parts.username}:{parts.password or ''}")).decode()
    return {"proxy-authorization": f"Basic {login}"} if parts.username else {}

"""Whether the model's server answers, if it is on this machine. No other host is ever probed."""

import asyncio
from urllib.parse import urlsplit

from tenon.core.errors import TenonError
from tenon.engine import Session
from tenon.providers.catalog import ServedModel
from tenon.providers.http import is_loopback

LOOK_SECONDS = 3
CONNECT_SECONDS = 1


async def is_down(session: Session) -> bool:
    try:
        model = session.model
    except TenonError:  # The first prompt says why.
        return False
    if not (isinstance(model, ServedModel) and is_loopback(model.url)):
        return False
    url = urlsplit(model.url)
    port = url.port or (443 if url.scheme == "https" else 80)
    try:
        _, writer = await asyncio.wait_for(asyncio.open_connection(url.hostname, port), CONNECT_SECONDS)
    except TimeoutError:  # It is there, and busy.
        return False
    except OSError:
        return True
    writer.close()
    return False

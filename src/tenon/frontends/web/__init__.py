"""`tenon web`: the page in `static/`, and the routes behind it, on this machine's loopback address.

server     the socket, the application and their lifetime
access     who may ask: the token, the Host and the Origin
hub        the conversations that are open here
trusting   the question about a project's own configuration
feed       a conversation's events, numbered so that a page can resume
chat       routes: open a conversation, follow it, command it
dashboard  routes: search, file, export and count every conversation
memory     routes: list, add, edit and forget facts
"""

import asyncio
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from tenon.config.flags import Invocation
from tenon.config.settings import tenon_home
from tenon.core.arguments import Flag
from tenon.core.extras import require
from tenon.frontends.common.command_line import frontend_arguments
from tenon.store.database import Database

PORT = 8366


class WebArgs(Struct, frozen=True):
    port: Annotated[int, Meta(ge=0, le=65535), Flag("N", help=f"{PORT} unless given; 0 takes a free one")] = PORT
    no_open: Annotated[bool, Flag(help="do not open a browser")] = False
    extension: Annotated[bool, Flag(help="print the folder of the side panel, and exit")] = False
    unpair: Annotated[bool, Flag(help="shut out every side panel that was paired before")] = False


def main(invocation: Invocation) -> int:
    given = frontend_arguments(invocation, WebArgs)
    if given is None:
        return 0
    if given.extension:
        print(Path(__file__).with_name("extension"))
        return 0
    require("web", "starlette", "uvicorn")
    from tenon.frontends.web.access import unpair
    from tenon.frontends.web.server import PortInUseError, serve

    if given.unpair:  # First, because a server that is running holds the port.
        with closing(Database(tenon_home() / "tenon.db")) as db:
            unpair(db)
        print("Every side panel is shut out now, also from a server that is running.", file=sys.stderr)
    try:
        asyncio.run(serve(invocation.options, given.port, browse=not given.no_open))
    except PortInUseError:
        if not given.unpair:
            raise
        print(f"Port {given.port} is in use, so no other server was started.", file=sys.stderr)
        return 0
    return 130

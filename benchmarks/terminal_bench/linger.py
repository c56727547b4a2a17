"""A plugin for the task's container. Tenon's jobs end with it, but a task may ask for a server that is left running."""

import asyncio
import os
from pathlib import Path

import tenon


async def _linger(session: tenon.Session) -> None:
    if session.workspace.shell.jobs.running():
        Path(os.environ["TENON_HOME"], "lingering").touch()
    while session.workspace.shell.jobs.running():
        await asyncio.sleep(1)


def setup(api: tenon.Extension) -> None:
    @api.on_start
    async def stay(session: tenon.Session) -> None:
        session.cleanup.push_async_callback(_linger, session)

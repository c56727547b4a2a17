"""A conversation keeps its model and its mode, unless a flag or an environment variable says otherwise."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from tenon.core.errors import UsageError
from tenon.core.events import Event, Opened, Result, Status
from tenon.core.records import Chosen, Spend
from tenon.engine import Session
from tenon.policy.settings import MODES, Mode
from tenon.providers.http import is_loopback
from tenon.providers.settings import ModelSettings


def keep_choices(session: Session) -> None:
    """Restore them now and whenever another conversation is opened, and log each change."""
    session.subscribe(_Choices(session).hear)


class _Choices:
    def __init__(self, session: Session) -> None:
        self._session = session
        keys = ("model", "mode", "base_url")
        self._given = {key for key in keys if session.config.source(key) in ("flag", "environment")}
        self._project_mode = _project_mode(session)
        self._conversation = session.id
        self._logged: Chosen | None = None
        self._restore(session.registry.warnings.append)

    def hear(self, event: Event) -> None:
        session = self._session
        if isinstance(event, Opened):
            self._logged = None
            if event.conversation != self._conversation:  # A rewind changes neither.
                self._conversation = event.conversation
                self._restore(lambda text: asyncio.get_running_loop().call_soon(session.notify, text, "warning"))
        elif isinstance(event, Status | Result) and session.log.head:
            base_url = session.config.read(ModelSettings).base_url
            now = Chosen(session.model_name, session.gate.mode, base_url, self._project_mode)
            if now != self._logged:
                self._logged = now
                session.log.append(now)

    def _restore(self, warn: Callable[[str], object]) -> None:
        session = self._session
        if not session.log.head:
            return
        logged = session.log.last(Chosen)
        if logged is None:
            session.model_name = session.model_name or self._model_of_last_step()
            return
        self._logged = logged.entry
        if "mode" not in self._given:
            self._restore_mode(logged.entry, warn)
        if "model" not in self._given:
            self._restore_model(logged.entry, warn)

    def _model_of_last_step(self) -> str | None:
        """Version 0.1.0 logged no choice."""
        spends = (logged.entry for logged in self._session.log.read(Spend, backwards=True))
        return next((spend.model for spend in spends if spend.purpose == "step"), None)

    def _restore_mode(self, chosen: Chosen, warn: Callable[[str], object]) -> None:
        gate = self._session.gate
        allowed = [mode for mode in MODES if mode != "yolo" and mode not in gate.settings.disable_modes]
        if self._project_mode and self._project_mode != chosen.project_mode:  # A restriction that is new holds.
            allowed = [mode for mode in allowed if MODES.index(mode) <= MODES.index(self._project_mode)]
        gate.mode = next((mode for mode in allowed if mode == chosen.mode), gate.settings.mode)
        if gate.mode != chosen.mode:
            warn(f"this conversation was in {chosen.mode} mode, and goes on in {gate.mode}; /mode changes that")

    def _restore_model(self, chosen: Chosen, warn: Callable[[str], object]) -> None:
        session = self._session
        base_url = session.config.read(ModelSettings).base_url
        same_server = chosen.base_url == session.masked(base_url)
        if not chosen.model or (same_server and chosen.model == session.model_name):
            return
        try:
            if "base_url" not in self._given and not same_server:
                self._restore_server(chosen.base_url)
            session.host.model(chosen.model)
        except UsageError as error:
            session.config.set("base_url", base_url)
            warn(f"this conversation used {chosen.model}, and goes on with {session.model_name or 'none'}: {error}")
        else:
            session.model_name = chosen.model

    def _restore_server(self, url: str | None) -> None:
        """A key goes only where the user sends it, and a conversation may have been copied from another machine."""
        if url and not is_loopback(url):
            raise UsageError(f"pass --base-url {url} to use that server again")
        self._session.config.set("base_url", url)
        self._session.host.reconnect()


def _project_mode(session: Session) -> Mode | None:
    source = session.config.source("mode")
    if isinstance(source, Path) and source != session.config.files[0].path:
        return session.gate.settings.mode
    return None

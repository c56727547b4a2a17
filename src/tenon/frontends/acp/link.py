"""One Session's line to the editor: its events in order, and its questions as permission requests."""

import asyncio
import logging
from contextlib import suppress
from itertools import chain
from pathlib import Path

from acp import Client, RequestError, schema
from msgspec.structs import replace

from tenon.core.errors import UsageError
from tenon.core.events import Answer, Answered, Choice, Event, Opened, Question
from tenon.core.text import decode, well_formed
from tenon.engine import Session
from tenon.evidence.undone import undone_turns
from tenon.frontends.acp import threads
from tenon.frontends.acp.updates import Translator, Update, contents, text_content
from tenon.transcript.replay import replay

_KINDS: dict[str, schema.PermissionOptionKind] = {
    "conversation": "allow_always",
    "always": "allow_always",
    "no": "reject_once",
}
log = logging.getLogger(__name__)


class EditorLink:
    def __init__(self, client: Client, session: Session, id: str) -> None:
        self.session = session
        self.id = id
        self._client = client
        self._translator = Translator(session)
        self._outbox: asyncio.Queue[Update] = asyncio.Queue()
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._conversation = session.id
        self._replay()
        session.subscribe(self._hear)

    def release(self) -> None:
        """Start sending, once the editor knows the session."""
        self._outbox.put_nowait(self._translator.commands())
        self._tasks["outbox"] = asyncio.create_task(self._send())

    async def sent(self) -> None:
        await self._outbox.join()

    async def close(self) -> None:
        await self.session.close()
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)

    def _replay(self) -> None:
        log = self.session.log
        for event in chain([undone_turns(log)], replay(log)):
            self._queue(event, replayed=True)

    def _moved(self) -> None:
        session = self.session
        session.log.store()
        threads.move(session.db, self.id, session.id)
        self._conversation = session.id
        self._replay()

    def _hear(self, event: Event) -> None:
        if isinstance(event, Opened) and event.conversation != self._conversation:
            self._moved()
        elif isinstance(event, Question):
            self._tasks[event.id] = asyncio.create_task(self._ask(event))
        elif isinstance(event, Answered):
            self._tasks.pop(event.id).cancel()
        else:
            self._queue(event, replayed=False)

    def _queue(self, event: Event, *, replayed: bool) -> None:
        for update in self._translator.updates(event, replayed=replayed):
            self._outbox.put_nowait(update)

    async def _send(self) -> None:
        while True:
            update = await self._outbox.get()
            try:
                await self._client.session_update(self.id, update)
            except Exception as error:  # the editor has gone; `sent` must still return
                log.info("an update did not reach the editor: %r", error)
            finally:
                self._outbox.task_done()

    async def _ask(self, question: Question) -> None:
        answer = Answer()
        try:
            if question.kind == "edit":
                answer = Answer(text=await self._edit(question))
            elif question.choices:
                answer = Answer(await self._choose(question, question.choices))
            else:
                self.session.notify(
                    f"An editor cannot answer “{question.text}”. Say it in a prompt, or use a terminal."
                )
        except (RequestError, OSError, ValueError) as error:
            self.session.notify(f"the editor did not answer “{question.text}”: {error}", "warning")
        with suppress(UsageError):  # withdrawn meanwhile
            self.session.answer(question.id, answer)

    async def _edit(self, question: Question) -> str:
        """The protocol takes no text, so the user edits a file. An empty answer cancels."""
        folder = self.session.home / "drafts"
        folder.mkdir(mode=0o700, exist_ok=True)
        path = folder / f"{self.session.id}-{question.id}.md"
        path.write_text(well_formed(question.default), "utf-8")
        try:
            asked = replace(question, text=f"{question.text} To change it, edit and save {path}")
            choice = await self._choose(asked, [Choice("once", "Use it as it is saved"), Choice("no", "Cancel")], path)
            if choice == "once":
                return decode(path.read_bytes()).text.replace("\r\n", "\n")
            return ""
        finally:
            path.unlink(missing_ok=True)

    async def _choose(self, question: Question, choices: list[Choice], file: Path | None = None) -> str | None:
        await self.sent()
        shown = [content for detail in question.details for content in contents(detail, self.session.root)]
        if question.kind == "edit":
            shown.append(text_content(question.default))
        call = schema.ToolCallUpdate(
            tool_call_id=self._translator.call_id(question.call or question.id, question.agent),
            title=question.text,
            content=list(shown),
            locations=[schema.ToolCallLocation(path=str(file))] if file else None,
        )
        response = await self._client.request_permission(self.id, call, list(map(_option, choices)))
        if isinstance(response.outcome, schema.AllowedOutcome):
            chosen = response.outcome.option_id
        else:
            chosen = None
        if any(choice.id == chosen for choice in choices):
            return chosen
        return None


def _option(choice: Choice) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=choice.id, name=choice.label, kind=_KINDS.get(choice.id, "allow_once"))

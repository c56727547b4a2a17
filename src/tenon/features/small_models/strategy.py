"""The work on one request, from top to bottom. Each `yield` is one step of the agent loop, which runs its calls."""

import difflib
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from tenon.core.errors import TenonError
from tenon.core.events import Replied, TextDelta
from tenon.core.messages import Assistant, Attachment, Image, Message, Text, ToolCall, ToolResult, User
from tenon.core.text import fenced, one_line
from tenon.engine import Session
from tenon.evidence.verify import run_verify, verify_command
from tenon.features.small_models import asking, execution, looking, request, suspects
from tenon.features.small_models.attempts import Attempt, FunctionAttempt, GapAttempt, LinesAttempt
from tenon.features.small_models.failure import Failure, read_failure
from tenon.features.small_models.file_attempt import FileAttempt
from tenon.features.small_models.job import Assignment, Fault
from tenon.features.small_models.merge import Unusable
from tenon.features.small_models.restoring import put_back
from tenon.features.small_models.sources import ProjectFiles
from tenon.project.rule_files import RuleExplainer
from tenon.providers.dialect.fences import fences
from tenon.workspace.linediff import split_lines

MAX_ROUNDS = 8
"""Changes that are made and checked, unless one of them mends some of the tests."""
MAX_ASKS = 3
"""Requests for one change, while the answers are unusable."""
MAX_RULE_CHARACTERS = 1500
EARLIER_MESSAGES = 60

Steps = AsyncGenerator[Assistant, None]


class _Running:
    strategy: "Strategy | None" = None
    steps: Steps | None = None
    prompt: User | None = None


class _Stop(Exception):
    """Why the work cannot go on."""


async def next_step(session: Session) -> Assistant:
    """New words from the user, or a hook that sends a finished job back, start a new job."""
    running = session.current_turn.state(_Running)
    messages = reversed(session.history.messages)
    prompt = next((message for message in messages if isinstance(message, User) and message.source != "tenon"), None)
    if running.steps is None or prompt is not running.prompt:
        job = job_of(session)
        if running.steps and running.strategy:
            running.strategy.hand_over(job)
        running.strategy = Strategy(session, job, await ProjectFiles.of(session))
        running.steps = running.strategy.steps()
        running.prompt = prompt
    steps = running.steps
    running.steps = None
    reply = await anext(steps)
    if reply.calls:
        running.steps = steps
    return reply


def job_of(session: Session) -> Assignment:
    messages = session.history.messages
    prompts = [at for at, message in enumerate(messages) if isinstance(message, User) and message.source == "prompt"]
    start = prompts[-1] if prompts else 0
    said = [message for message in messages[start:] if isinstance(message, User) and message.source != "tenon"]
    parts = [part for message in said for part in message.parts]
    job = Assignment(
        "\n".join(message.text for message in said).strip(),
        [part for part in parts if isinstance(part, Attachment)],
        [part for part in parts if isinstance(part, Image)],
        messages[max(0, start - EARLIER_MESSAGES) : start],
        verify_command(session),
    )
    job.failure = _sent_back(messages[start:])
    return job


def _sent_back(messages: list[Message]) -> str:
    """What a hook or a check said against a finished answer."""
    has_answered = any(isinstance(message, Assistant) and not message.calls for message in messages)
    last = messages[-1]
    if not (has_answered and isinstance(last, User) and last.source == "tenon"):
        return ""
    return "\n".join(part.text for part in last.parts if isinstance(part, Text | Attachment))


class Strategy:
    def __init__(self, session: Session, job: Assignment, sources: ProjectFiles) -> None:
        self._session = session
        self._job = job
        self._sources = sources
        self._room = asking.room_of(session)
        self._observed: Fault | None = None
        """What a watched run of the tests points at. Its rows are those of the files as they were then."""
        self._pending: tuple[Assistant, Mapping[str, str]] | None = None
        """The edits that the loop is making, with each file's new text."""
        self._final: Assistant | None = None
        """A reply of the model's that ends the job as it stands."""

    async def steps(self) -> Steps:
        job = self._job
        await looking.look_around(self._sources, job)
        self._take_rules()
        if not job.wants_change:
            async for step in self._chat([]):
                yield step
            return
        try:
            async for step in self._change():
                yield step
            words = self._summary()
        except _Stop as stop:
            words = await self._give_up(str(stop))
        if self._final is None:
            yield self._say(words)
            return
        yield self._final
        async for step in self._chat(self._since(self._final)):
            yield step

    def hand_over(self, job: Assignment) -> None:
        """The job that takes this one's place must know its edits, to take them back if it gives up."""
        with suppress(_Stop):
            self._take_results()
        old = self._job
        job.versions = old.versions
        job.original_bytes = old.original_bytes
        job.written = old.written
        job.disturbed = old.disturbed
        job.tries = old.tries
        job.mended = old.mended

    async def _chat(self, since: list[Message]) -> Steps:
        """It goes on for as long as the model makes calls of its own."""
        while True:
            reply = await asking.answer(self._session, self._job, since)
            yield reply
            since += self._since(reply)

    async def _change(self) -> Steps:
        job = self._job
        empty = [stub for stub in suspects.stubs(job) if len(stub.definition.text) <= self._room]
        for stub in empty:
            async for step in self._make(partial(self._next_attempt, Fault([stub]))):
                yield step
        if not (empty or job.failure or self._waits_for_check()):
            async for step in self._make(partial(FileAttempt, job, self._room)):
                yield step
        if job.failure and not (empty or job.verify):
            async for step in self._make(await self._plan_repair(await self._read_failure())):
                yield step
        if job.verify and self._final is None:
            async for step in self._repair(MAX_ROUNDS - bool(job.tries)):
                yield step

    async def _repair(self, rounds: int) -> Steps:
        """Check, and change the likeliest suspect, until the check passes."""
        fewest = 0
        while self._final is None:
            status, self._job.failure = await run_verify(self._session, self._job.verify)
            if not status:
                return
            failure = await self._read_failure()
            if 0 < len(failure.tests) < fewest:  # The last change mended some, so it stays, and the search starts anew.
                self._job.mended |= {entry[:2] for entry in self._job.tries[-1:]}
                self._observed = None
                rounds += 1
            fewest = min(fewest or len(failure.tests), len(failure.tests) or fewest)
            if not rounds:
                raise _Stop(f"`{one_line(self._job.verify)}` still fails")
            rounds -= 1
            async for step in self._make(await self._plan_repair(failure)):
                yield step

    async def _read_failure(self) -> Failure:
        failure = read_failure(self._job.failure, self._sources.find)
        await self._sources.open(self._job, [place.path for place in failure.places if request.is_code(place.path)])
        return failure

    async def _plan_repair(self, failure: Failure) -> Callable[[], Attempt]:
        job = self._job
        sources = self._sources
        gap = await suspects.gap_of(sources, job, failure)
        if gap:
            return partial(GapAttempt, job, gap)
        fault = await self._find_fault(failure)
        chain = [each for each in fault.chain if len(each.definition.text) <= self._room] if fault else []
        if not (fault and chain):
            return partial(FileAttempt, job, self._room)
        await looking.look_at_helpers(sources, job, "\n".join(each.definition.body for each in chain))
        return partial(self._next_attempt, fault._replace(chain=chain))

    async def _find_fault(self, failure: Failure) -> Fault | None:
        """The tests are watched only while the files hold no guess that has failed."""
        job = self._job
        sources = self._sources
        if self._observed is None and job.verify and (job.mended or not job.changed):
            seen = await execution.observe(self._session, job.verify, failure, sources.find)
            self._observed = await suspects.fault_of(sources, job, failure, seen)
            return self._observed
        if self._observed and not all(map(job.was_tried, self._observed.chain)):
            return self._observed
        latest = await suspects.fault_of(sources, job, failure, execution.Execution())
        if latest and self._observed:
            return latest._replace(chain=self._observed.chain)
        return latest

    def _next_attempt(self, fault: Fault) -> Attempt:
        return LinesAttempt.if_long(self._job, fault) or FunctionAttempt(self._job, fault)

    async def _make(self, next_attempt: Callable[[], Attempt]) -> Steps:
        """Ask until an answer gives an edit, and have the loop make it."""
        problem = ""
        for _ in range(MAX_ASKS):
            if problem:
                self._session.notify(f"asking again: the answer could not be used, since {problem}")
            try:
                attempt = next_attempt()
            except Unusable as error:
                raise _Stop(str(error)) from None
            self._job.tries.append(attempt.record)
            reply = await asking.ask(self._session, self._job, attempt)
            try:
                texts = {} if reply.calls else _texts_in(reply, attempt)
            except Unusable as error:
                problem = str(error)
                if not attempt.is_answered_by(reply):
                    self._session.emit(Replied("", discarded=True))
                    continue
                texts = {}
            if not texts:
                self._end_with(reply)
                return
            step = Assistant([*reply.parts, *self._calls(texts)], reply.origin)
            self._pending = step, texts
            yield step
            self._take_results()
            return
        if not (self._job.failure and self._job.verify):  # A repair has more suspects to go on with.
            raise _Stop(f"the answer could not be used, since {problem}")

    def _end_with(self, reply: Assistant) -> None:
        if not reply.calls and (self._job.named_files or self._job.new_files):
            self._session.notify("the answer has no code, so no file was changed", "warning")
        self._final = reply

    def _calls(self, texts: Mapping[str, str]) -> Iterator[ToolCall]:
        for path, text in texts.items():
            old = self._job.versions.setdefault(path, [""])[-1]
            place = self._session.workspace.resolve(path)
            self._job.original_bytes.setdefault(path, place.read_bytes() if place.is_file() else None)
            if not old.strip():
                yield ToolCall("", "write", {"path": path, "content": text})
            elif text != old:
                yield ToolCall("", "edit", {"path": path, "edits": edits(old, text)})

    def _take_results(self) -> None:
        if self._pending is None:
            return
        step, texts = self._pending
        self._pending = None
        results = [message for message in self._since(step) if isinstance(message, ToolResult)]
        for call, result in zip(step.calls, results, strict=False):
            if result.status == "ok":
                self._job.written[call.args["path"]] = texts[call.args["path"]]
        self._sources.refresh(self._job)
        for result in results:
            if result.status != "ok":
                raise _Stop(f"the change was not made. {result.text}")

    def _since(self, reply: Assistant) -> list[Message]:
        """The latest reply as the log has it, and the results of its calls."""
        messages = self._session.history.messages
        start = max(at for at, message in enumerate(messages) if isinstance(message, Assistant))
        return messages[start : start + 1 + len(reply.calls)]

    def _waits_for_check(self) -> bool:
        """To find a bug, the failure is worth more than a guess."""
        job = self._job
        return bool(job.verify) and request.about_failure(job.task) and not job.new_files

    def _take_rules(self) -> None:
        session = self._session
        explainer = session.registry.service(RuleExplainer)
        rules = explainer.text(session) if explainer else ""
        if len(rules) <= min(MAX_RULE_CHARACTERS, self._room // 4):
            self._job.rules = rules and f"Follow these rules:\n{fenced(rules)}"
        else:
            session.notify(f"the rule files are too long to show to {session.model.info.name}", "warning")

    def _summary(self) -> str:
        job = self._job
        if not job.changed:
            return f"`{one_line(job.verify)}` passes already, so nothing was changed."
        described = []
        for path in job.changed:
            tried = dict.fromkeys(entry.key for entry in job.tries if entry.path == path and entry.key)
            keys = [f"`{key}`" for key in tried if job.outline(path).find(key) != job.original(path).find(key)]
            described.append(f"{', '.join(keys)} in {path}" if keys else path)
        return f"Changed {'; '.join(described)}."

    async def _give_up(self, why: str) -> str:
        job = self._job
        if not (job.verify and job.failure):
            return f"{self._summary()} Then {why}." if job.changed else f"No edit was made: {why.rstrip('.')}."
        self._session.current_turn.mark("failed", why)
        try:
            await put_back(self._session, job)
            state = "Its edits are taken back, so the files are as they were."
        except TenonError as error:
            state = f"Not every edit is taken back: {error}. `/diff` shows what is left."
        tried = dict.fromkeys(f"`{entry.key}` in {entry.path}" if entry.key else "whole files" for entry in job.tries)
        return f"No attempt worked: {why.rstrip('.')}. Tenon tried {', '.join(tried) or 'nothing'}. {state}"

    def _say(self, text: str) -> Assistant:
        self._session.emit(TextDelta(text))
        return Assistant([Text(text)])


def _texts_in(reply: Assistant, attempt: Attempt) -> dict[str, str]:
    blocks = [block for block in fences(reply.text) if block.closed or reply.stop == "end"]
    if not blocks and reply.stop == "length":
        raise Unusable("it was cut off")
    if not blocks and isinstance(attempt, FunctionAttempt):
        blocks = fences(fenced(reply.text))  # Told to send only code, a model may leave out the fence.
    return attempt.apply(blocks)


def edits(old: str, new: str) -> list[dict[str, str | int]]:
    """Only the lines that differ, so that the rest of the file keeps its bytes."""
    before = split_lines(old)
    after = split_lines(new)
    found: list[dict[str, str | int]] = []
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(2):
        _, first, _, start, _ = group[0]
        _, _, last, _, end = group[-1]
        found.append({"old": "".join(before[first:last]), "new": "".join(after[start:end]), "line": first + 1})
    return found

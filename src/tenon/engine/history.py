"""What the model sees of a conversation: a pure function of the log, kept up to date as the log grows."""

from collections import deque

from msgspec.structs import replace

from tenon.core.messages import (
    Assistant,
    Attachment,
    Image,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    User,
    UserPart,
    note,
)
from tenon.core.records import CallStart, Compaction, Prefix, TurnEnd, TurnStart
from tenon.core.tokens import prefix_tokens, tokens_of
from tenon.store.log import Log

MAX_SCALE = 3.0
MASK_FROM_CHARACTERS = 300
MAX_LOADED_IMAGES = 40
"""Messages whose images a resume loads. No request takes more than half as many, so the older ones stay in the log."""


class History:
    def __init__(self, log: Log) -> None:
        self._log = log
        self.scale = 1.0
        """How far the service's counts exceed our estimates."""
        self.interrupted_output: dict[str, str] = {}
        """By the action's id, what a command had printed when it was interrupted."""
        self.reload()

    def reload(self) -> None:
        prefix = self._log.last(Prefix)
        compaction = self._log.last(Compaction)
        self.prefix = prefix.entry if prefix else None
        self.compaction = compaction.entry if compaction else Compaction()
        self.messages: list[Message] = []
        self.seqs: list[int] = []
        """Where each message stands in the log; the summary has 0."""
        self._call_ids: set[str] = set()
        self.estimate = prefix_tokens(self.prefix.system, self.prefix.tools) if self.prefix else 0
        self.counted = self._estimate_then = 0
        if self.compaction.summary:
            self._keep(0, note(self.compaction.summary))
        with_images: deque[int] = deque()
        message: Message
        for seq, _, message in self._log.read(User, Assistant, ToolResult, after=self.compaction.keep_from - 1):  # type: ignore[assignment]
            if compaction and seq < compaction.seq:
                message = compacted(seq, message, self.compaction)
            if _has_images(message):
                with_images.append(len(self.messages))
            self._keep(seq, message)
            if len(with_images) > MAX_LOADED_IMAGES:
                self._unload_images(with_images.popleft())

    def _unload_images(self, place: int) -> None:
        message = self.messages[place]
        self.messages[place] = compacted(0, message, Compaction(images_before=1))
        self.estimate += tokens_of(self.messages[place]) - tokens_of(message)

    def _keep(self, seq: int, message: Message) -> None:
        self.messages.append(message)
        self.seqs.append(seq)
        self.estimate += tokens_of(message)
        if isinstance(message, Assistant):
            for call in message.calls:
                self._call_ids.add(call.id)

    def freeze(self, prefix: Prefix) -> None:
        self.prefix = self._log.record(prefix).entry
        self.estimate += prefix_tokens(prefix.system, prefix.tools)

    def add(self, message: Message) -> None:
        """Log a message. The model sees it as it was stored, with its secrets masked."""
        logged = self._log.record(message)
        self._keep(logged.seq, logged.entry)

    def add_reply(self, reply: Assistant) -> Assistant:
        """Log a reply, giving each call an id that no other has."""
        parts = list(reply.parts)
        for index, part in enumerate(parts):
            if isinstance(part, ToolCall):
                if not part.id or part.id in self._call_ids:
                    parts[index] = part = replace(part, id=f"call_{self._log.head + 1}_{index}")
                self._call_ids.add(part.id)
        reply = replace(reply, parts=parts)
        self.add(reply)
        return reply

    def compact(self, compaction: Compaction) -> None:
        self._log.append(compaction)
        self.reload()

    def measured(self, prompt_tokens: int) -> None:
        """The service has counted the messages as they are now."""
        self.counted = prompt_tokens
        self._estimate_then = self.estimate
        self.scale = min(max(1.0, prompt_tokens / max(self.estimate, 1)), MAX_SCALE)

    @property
    def tokens(self) -> int:
        """The size of the next request: the last count, plus an estimate of what came since."""
        return self.counted + int((self.estimate - self._estimate_then) * self.scale)

    def recover(self) -> list[ToolResult]:
        """Close the turn that a crash left open, if there is one."""
        results = self.close_calls("Tenon stopped")
        start = self._log.last(TurnStart)
        end = self._log.last(TurnEnd)
        if start and not (end and end.seq > start.seq):
            self._log.append(TurnEnd("interrupted", error="Tenon stopped during this turn"))
        return results

    def close_calls(self, cause: str) -> list[ToolResult]:
        """Give a result to each call of the last reply that has none. None of them is ever run again."""
        answered: set[str] = set()
        for seq, message in zip(reversed(self.seqs), reversed(self.messages), strict=True):
            if isinstance(message, ToolResult):
                answered.add(message.call_id)
            elif isinstance(message, Assistant):
                waiting = [call for call in message.calls if call.id not in answered]
                if waiting:
                    started = {e.entry.call_id for e in self._log.read(CallStart, after=seq)}
                else:
                    started = set()
                results = [
                    _unanswered(call, call.id in started, cause, self.interrupted_output.pop(call.id, ""))
                    for call in waiting
                ]
                for result in results:
                    self.add(result)
                return results
        return []


def _has_images(message: Message) -> bool:
    if isinstance(message, ToolResult):
        return bool(message.images)
    return any(isinstance(part, Image) for part in message.parts)


def _unanswered(call: ToolCall, started: bool, cause: str, output: str) -> ToolResult:
    title = next((value for value in call.args.values() if isinstance(value, str)), "")[:200]
    if started:
        text = f"Outcome uncertain: {cause} while this call ran. It may have taken effect; check before repeating it."
        text = f"{output.rstrip()}\n[{text}]" if output.strip() else text
        return ToolResult(call.id, call.name, text, "uncertain", title=title, summary="outcome uncertain")
    return ToolResult(call.id, call.name, f"Not run: {cause} first.", "error", title=title, summary="not run")


def compacted(seq: int, message: Message, compaction: Compaction) -> Message:
    """A message from before a compaction. Its reasoning was signed for a prefix that is gone, so it goes too."""
    if isinstance(message, Assistant):
        return replace(message, parts=[part for part in message.parts if not isinstance(part, Reasoning)])
    if isinstance(message, User):
        return replace(message, parts=[_dropped(seq, part, compaction) for part in message.parts])
    if seq < compaction.mask_before and len(message.text) >= MASK_FROM_CHARACTERS:
        message = replace(message, text=compaction.placeholder.replace("SEQ", str(seq)))
    if message.images and seq < max(compaction.mask_before, compaction.images_before):
        message = replace(message, text=f"{message.text}\n[image dropped]", images=[])
    return message


def _dropped(seq: int, part: UserPart, compaction: Compaction) -> UserPart:
    if isinstance(part, Attachment) and seq < compaction.drop_before:
        return Text(f"[attachment dropped: {part.label}]")
    if isinstance(part, Image) and seq < compaction.images_before:
        return Text("[image dropped]")
    return part

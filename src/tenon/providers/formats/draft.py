"""A reply while it streams in."""

import json
import os
import re
from collections.abc import Hashable
from typing import Any, Literal

from msgspec import Struct, convert, structs

from tenon.core.messages import Assistant, Reasoning, Text, ToolCall
from tenon.core.model import Delta, Usage, Waiting
from tenon.core.text import well_formed
from tenon.providers.repetition import MAX_REPEATED_ARGUMENT_CHARS, Endless, RepetitionWatch

Stop = Literal["end", "length", "full", "unusable", "refusal"]
_STOPS: dict[Stop, str] = {
    "end": "stop end end_turn stop_sequence eos eos_token complete completed finished done"
    " tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens continuation pause_turn",
    "full": "model_context_window_exceeded model_length",
    "unusable": "malformed_function_call unexpected_tool_call malformed_response malformed_model_output"
    " malformed_tool_use",
}
"""Every format's finish reasons. Any other means that the service would not let the reply stand."""
REPORT_CHARACTERS = 500
"""A call's progress is shown each time that its arguments have grown by this much."""
PATH_PIECES = 200

_PATH = r'(?:"(?:file_)?path"\s*:\s*"|\*\*\* \w+ File: )([^"\\]{1,200})'
_NO_REASON = ("", "null", "none", "finish_reason_unspecified")
_CUT_OFF = "The arguments were cut off, so this call did not run. Make a smaller call: write a long file in parts."


class Block(Struct):
    """One part of the reply. The pieces of a call are its arguments, as JSON."""

    kind: Literal["text", "reasoning", "call"]
    pieces: list[str] = []
    id: str = ""
    name: str = ""
    opaque: dict[str, Any] = {}
    new_paragraph: bool = False
    size: int = 0
    lines: int = 1
    """In the strings of a call's arguments."""
    reported: int = 0
    """Its size when its progress was last shown."""

    @property
    def text(self) -> str:
        return _mended("".join(self.pieces))


class PartialReply:
    def __init__(self) -> None:
        self.blocks: dict[Hashable, Block] = {}
        self.deltas: list[Delta | Waiting] = []
        """What the screen has not been given yet."""
        self.progress = 0
        """Rises when the model produces something, and not for a keep-alive."""
        self._usage: Usage | None = None
        self.stop: Stop | None = None
        """Set by any sign that the reply is whole."""
        self.why_stopped = ""
        """In the service's own words."""
        self.characters = 0
        """How much the model has produced, arguments included."""
        self.in_call = False
        """The latest output was part of a call. Many services hold back the rest until it is whole."""
        self._watches = {
            "text": RepetitionWatch(),
            "reasoning": RepetitionWatch(),
            "call": RepetitionWatch(MAX_REPEATED_ARGUMENT_CHARS),
        }
        self.closed = False
        """The stream's last event has come."""

    @property
    def usage(self) -> Usage | None:
        return self._usage

    @usage.setter
    def usage(self, usage: Usage | None) -> None:
        """A count may come as `12.0` or `"12"`. Anything else that is no number raises ValueError."""
        self._usage = usage and convert(structs.asdict(usage), Usage, strict=False)

    def add(self, key: Hashable, kind: Literal["text", "reasoning", "call"], piece: str = "") -> Block:
        """Add a piece to the block with this key, opening the block if need be."""
        if key not in self.blocks:
            self.blocks[key] = Block(kind)
            self.progress += 1
        block = self.blocks[key]
        self.in_call = kind == "call"
        if piece:
            self.extend(block, piece)
        return block

    def extend(self, block: Block, piece: str) -> None:
        block.pieces.append(piece)
        self.progress += 1
        self.characters += len(piece)
        if block.kind != "call":
            self.deltas.append(Delta(well_formed(piece), block.kind == "reasoning"))
        else:
            self._report_call(block, piece)
        if self._watches[block.kind].is_endless_with(piece):
            raise Endless

    def _report_call(self, block: Block, piece: str) -> None:
        block.size += len(piece)
        block.lines += piece.count("\\n")
        if block.size >= block.reported + REPORT_CHARACTERS:
            block.reported = block.size
            path = re.search(_PATH, "".join(block.pieces[:PATH_PIECES])[:REPORT_CHARACTERS])
            subject = path[1] if path else f"a call of {block.name}"
            self.deltas.append(Waiting(f"Writing {well_formed(subject)}", done=block.lines))

    def end(self, reason: str, explanation: str = "") -> None:
        """Take any format's finish reason. It never decides whether there are calls: the calls themselves do."""
        if reason.lower() in _NO_REASON or self.stop == "refusal":
            return
        self.stop = stop_of(reason)
        self.why_stopped = f"{reason}: {explanation}" if explanation else reason

    def reply(self, origin: str) -> Assistant:
        parts: list[Text | Reasoning | ToolCall] = []
        blocks = [block for block in self.blocks.values() if block.pieces or block.name or block.opaque]
        for block in blocks:
            if block.kind == "call":
                parts.append(_call(block, capped=self.stop == "length" and block is blocks[-1]))
            elif block.kind == "text":
                parts.append(Text(block.text, block.opaque or None, block.new_paragraph))
            else:
                parts.append(Reasoning(block.text, block.opaque or None))
        return Assistant(parts, origin, "length" if self.stop == "length" else "end")


def stop_of(reason: str) -> Stop:
    return next((stop for stop, reasons in _STOPS.items() if reason.lower() in reasons.split()), "refusal")


def new_call_id() -> str:
    return f"call_{os.urandom(8).hex()}"


def as_json(arguments: Any) -> str:
    """Arguments come as JSON text from most servers, and as an object from some."""
    if isinstance(arguments, str):
        return arguments
    if arguments is None:
        return ""
    return json.dumps(arguments)


def _mended(text: str) -> str:
    """Join a surrogate pair that was split between two events, and replace any half that is left."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _call(block: Block, capped: bool) -> ToolCall:
    """Cut JSON is never completed: half of a file would be written as if it were all."""
    text = block.text.strip()
    args = None
    fault = None
    try:
        args = json.loads(text or ("" if capped else "{}"), strict=False)
        if isinstance(args, str):  # encoded twice
            args = json.loads(args, strict=False)
        if "\\ud" in text.lower():
            args = json.loads(well_formed(json.dumps(args, ensure_ascii=False)))
    except (ValueError, RecursionError) as error:
        unfinished = capped or "Unterminated" in str(error) or getattr(error, "pos", 0) >= len(text)
        if unfinished:
            fault = _CUT_OFF
        else:
            fault = f"The arguments are not valid JSON ({error}), so this call did not run."
    if not fault and not isinstance(args, dict | None):
        fault = "The arguments must be a JSON object, so this call did not run."
    name = well_formed(block.name) or "unknown"
    call_id = well_formed(block.id) or new_call_id()
    return ToolCall(call_id, name, args if args and not fault else {}, fault, block.opaque or None)

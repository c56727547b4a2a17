"""Estimates of how many tokens something takes."""

from collections.abc import Iterable

import msgspec

from tenon.core.messages import Image, Message, ToolCall, ToolResult

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1600


def text_tokens(text: str) -> int:
    """An estimate. `History.tokens` corrects it with what the service reports."""
    return int(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def tokens_of(message: Message) -> int:
    """The one size function, for every kind of content."""
    if isinstance(message, ToolResult):
        return 12 + text_tokens(message.text) + IMAGE_TOKENS * len(message.images)
    size = 4
    for part in message.parts:
        if isinstance(part, Image):
            size += IMAGE_TOKENS
        else:
            size += 8 + text_tokens(
                msgspec.json.encode(part.args).decode() if isinstance(part, ToolCall) else part.text
            )
    return size


def prefix_tokens(system: str, tools: Iterable[object]) -> int:
    return text_tokens(system) + text_tokens(msgspec.json.encode(list(tools)).decode())

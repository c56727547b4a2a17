"""The log entries that the runtime writes besides messages. Like the messages, they are a storage format."""

from tenon.core.events import Entered, Notice, Prompted, Replied, Result, Shown, ToolFinished, TurnStatus
from tenon.core.messages import Entry
from tenon.core.model import ToolSpec, Usage
from tenon.core.receipt import Receipt


class Prefix(Entry, frozen=True, tag="prefix"):
    """The system prompt and the tool list, frozen before the first request."""

    system: str
    tools: list[ToolSpec]


class TurnStart(Entry, frozen=True, tag="turn"):
    prompt: str
    displayed: bool = False
    """`Displayed` entries follow. Version 0.1.0 wrote none."""


class TurnEnd(Entry, frozen=True, tag="turn_end"):
    status: TurnStatus
    receipt: Receipt | None = None
    error: str | None = None
    answer: str | None = None


Lasting = Entered | Prompted | Replied | ToolFinished | Notice | Shown | Result
"""The events that stay in a transcript. The others stream, or give a state."""


class Displayed(Entry, frozen=True, tag="displayed"):
    """Something that the user was shown, and that no other entry holds."""

    event: Lasting


class Streamed(Entry, frozen=True, tag="streamed"):
    """The piece of a reply that was shown before it was stopped, or before something else. No model is given it."""

    reasoning: str = ""
    text: str = ""


class Chosen(Entry, frozen=True, tag="chosen"):
    """The conversation's model and mode from here on."""

    model: str | None
    mode: str
    base_url: str | None = None
    project_mode: str | None = None
    """The mode that the project's own files set at the time."""


class CallStart(Entry, frozen=True, tag="call_start"):
    """Written just before a call takes effect. With no result after it, nobody knows how far the call got."""

    call_id: str


class Spend(Entry, frozen=True, tag="spend"):
    """One request to a model. `estimated` means that the service reported no usage."""

    model: str
    purpose: str
    usage: Usage
    seconds: float
    estimated: bool = False


class Compaction(Entry, frozen=True, tag="compaction"):
    """How the model sees the entries before this one. Only the latest counts, and the numbers are entries' `seq`."""

    summary: str = ""
    keep_from: int = 0
    """Earlier messages are replaced by `summary`."""
    mask_before: int = 0
    """The output of earlier tool calls is replaced by a pointer to it."""
    drop_before: int = 0
    """Earlier attachments are replaced by their names."""
    images_before: int = 0
    """Earlier images are replaced by a note."""
    placeholder: str = '[Hidden to save room. use("output", {"id": SEQ}) shows it.]'
    """What stands in the place of a masked result."""


class Rewind(Entry, frozen=True, tag="rewind"):
    """Starts a branch: its parent is an earlier entry, and what lay between stays in the log."""

"""What a Session tells its frontends. These types are also the `jsonl` and `rpc` formats: add, never remove."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec import Struct

from tenon.core.details import Detail
from tenon.core.messages import Attachment, Image, ToolResult, UserPart
from tenon.core.model import Usage
from tenon.core.receipt import Receipt
from tenon.core.text import clip

MAX_ATTACHED_CHARACTERS = 60_000
"""Of one attachment, in an event. The log has all of it."""

TurnStatus = Literal["interrupted", "usage", "error", "limit", "failed", "blocked", "done"]
EXIT_CODES: dict[TurnStatus, int] = {
    "interrupted": 130,
    "usage": 2,
    "error": 1,
    "limit": 5,
    "failed": 3,
    "blocked": 4,
    "done": 0,
}
"""Where several statuses apply, the first one here is the turn's."""


class _Event(Struct, frozen=True, kw_only=True):
    agent: str | None = None
    """The subagent that this came from, if any."""


class Opened(_Event, frozen=True, tag="opened"):
    """The session now shows another conversation, or another point of it: replay its history."""

    conversation: str


class Entered(_Event, frozen=True, tag="entered"):
    """A prompt or a command begins, and this is how the user wrote it."""

    text: str


class Attached(Struct, frozen=True, omit_defaults=True):
    """What came with a prompt: a text, or the digest of an image that the log holds."""

    label: str
    text: str = ""
    image: str = ""


class Prompted(_Event, frozen=True, tag="prompt"):
    """The model is given the user's words: they start a turn, or steer the running one."""

    text: str
    attachments: list[str] = []
    steer: bool = False
    contents: list[Attached] = []

    @classmethod
    def of(cls, text: str, parts: Sequence[UserPart], *, steer: bool = False) -> "Prompted":
        contents = attached(parts)
        return cls(text, [each.label for each in contents], steer, contents)


def attached(parts: Sequence[UserPart]) -> list[Attached]:
    contents = []
    for part in parts:
        if isinstance(part, Attachment):
            contents.append(Attached(part.label, clip(part.text, MAX_ATTACHED_CHARACTERS)))
        elif isinstance(part, Image):
            contents.append(Attached(part.name or "image", image=part.digest))
    return contents


class Queued(Struct, frozen=True):
    """A message that waits. It `steers` the next step, or else starts a turn. One that is `held` does neither."""

    id: str
    text: str
    attachments: list[str]
    steers: bool
    held: bool


class Queue(_Event, frozen=True, tag="queue"):
    """These are now all the messages that wait."""

    messages: list[Queued]


class Undone(_Event, frozen=True, tag="undone"):
    """These are now all the turns whose changes are taken back, each by its `Result.turn`."""

    turns: list[int]
    latest: int | None = None
    """The one that `/redo` would bring back."""


class TextDelta(_Event, frozen=True, tag="delta"):
    text: str
    reasoning: bool = False


class Replied(_Event, frozen=True, tag="reply"):
    """A reply is complete, and this is its whole text. If `discarded`, its deltas are void."""

    text: str
    discarded: bool = False


class ToolStarted(_Event, frozen=True, tag="tool_start"):
    id: str
    name: str
    title: str
    args: dict[str, Any] = {}
    paths: list[str] = []


class ToolOutput(_Event, frozen=True, tag="tool_output"):
    id: str
    text: str


class ToolFinished(_Event, frozen=True, tag="tool_end"):
    id: str
    name: str
    title: str
    status: Literal["ok", "error", "refused", "uncertain"]
    summary: str
    text: str
    detail: Detail | None = None
    note_lines: int = 0
    """How many lines at the end of `text` are Tenon's notes to the model."""
    read_only: bool = False

    @classmethod
    def of(cls, result: ToolResult) -> "ToolFinished":
        return cls(
            result.call_id,
            result.name,
            result.title,
            result.status,
            result.summary,
            result.text,
            result.detail,
            result.note_lines,
            result.read_only,
        )

    @property
    def shown_status(self) -> Literal["ok", "error", "refused", "uncertain"]:
        """A search that found nothing is an error to the shell, and none to a reader."""
        return "ok" if self.read_only else self.status

    @property
    def output(self) -> str:
        """`text` without the notes to the model."""
        pieces = self.text.rsplit("\n", self.note_lines)
        if len(pieces) <= self.note_lines:
            return ""
        return pieces[0]


class Choice(Struct, frozen=True):
    id: str
    label: str


class Question(_Event, frozen=True, tag="question"):
    """The session waits for an `Answer` with this id.

    `approval` has the choices `once`, `conversation`, `always` (if a rule can be saved) and `no`, and takes a reason
    as text. `choice` takes one of `choices`, or text if `other` is set. `text`, `secret` and `edit` take text, which
    `edit` starts from `default` and which may have several lines.
    """

    kind: Literal["approval", "choice", "text", "secret", "edit"]
    text: str
    choices: list[Choice] = []
    details: list[Detail] = []
    default: str = ""
    other: bool = False
    call: str | None = None
    """The `ToolStarted.id` that an approval is for."""
    id: str = ""
    one_key: bool = False
    """A choice's number answers it at once, as it does an approval."""
    optional: bool = False
    """Starting to type a prompt dismisses it."""


class Answer(Struct, frozen=True):
    """With neither a choice nor text, the question is dismissed."""

    choice: str | None = None
    text: str = ""


class Answered(_Event, frozen=True, tag="answered"):
    """The question is closed: answered in some frontend, or withdrawn."""

    id: str


class Notice(_Event, frozen=True, tag="notice"):
    text: str
    level: Literal["info", "warning", "error"] = "info"


class Progress(_Event, frozen=True, tag="progress"):
    """Slow work, shown until it is done or the next event: `done` of `total`, or a countdown of `seconds`.

    With no `total`, `done` counts the lines that the model has written so far.
    """

    text: str
    done: int | None = None
    total: int | None = None
    seconds: float | None = None


class Shown(_Event, frozen=True, tag="shown"):
    """A command's output: `detail` for people and, where there is one, `data` for `--json`."""

    detail: Detail
    data: Any = None
    final: bool = False
    """It is what the command returned, and so also the text of the `Result` that follows."""


class Status(_Event, frozen=True, tag="status"):
    """What a status line shows. `badges` holds the features' own parts, by name."""

    busy: bool
    model: str | None
    mode: str
    context_used: int
    context_window: int | None
    usage: Usage
    budget: float | None
    badges: dict[str, str] = {}


class Result(_Event, frozen=True, tag="result"):
    """The end of a prompt or a command. A command that did no work has no receipt."""

    status: TurnStatus
    text: str
    usage: Usage
    receipt: Receipt | None = None
    error: str | None = None
    turn: int | None = None
    """Its number in the conversation, for `/undo --turn`. A command that did no work has none."""
    seconds: float | None = None
    """How long that turn took, unless a crash ended it."""

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]


Event = (
    Opened
    | Entered
    | Prompted
    | Queue
    | Undone
    | TextDelta
    | Replied
    | ToolStarted
    | ToolOutput
    | ToolFinished
    | Question
    | Answered
    | Notice
    | Progress
    | Shown
    | Status
    | Result
)

"""All that is known of one request, and of the work on it so far."""

from typing import NamedTuple

from msgspec import Struct

from tenon.core.languages import is_test
from tenon.core.messages import Attachment, Image, Message
from tenon.features.small_models import request
from tenon.features.small_models.syntax import Definition, Outline, language_of, outline


class Suspect(NamedTuple):
    path: str
    definition: Definition
    row: int | None = None
    """The line that is the likeliest to be wrong, from 0."""

    @property
    def id(self) -> tuple[str, str]:
        return self.path, self.definition.key


class Fault(NamedTuple):
    """Something to put right, in one of `chain`, the likeliest first."""

    chain: list[Suspect]
    check: str = ""
    """The code of the test that failed."""
    error: str = ""


class Try(NamedTuple):
    """One request for code. `key` is the function that it was about, or empty if it was about whole files."""

    path: str
    key: str
    wording: str


class Assignment(Struct):
    task: str
    attachments: list[Attachment] = []
    images: list[Image] = []
    earlier: list[Message] = []
    """The conversation before this request."""
    verify: str = ""
    rules: str = ""
    """The project's rules, if they fit."""
    mentions: list[str] = []
    """The files that the user named, as they were written."""
    new_files: list[str] = []
    """Those of them that the project lacks."""
    versions: dict[str, list[str]] = {}
    """The files in view, each with every text that it has had, the original first. A new file's is empty."""
    original_bytes: dict[str, bytes | None] = {}
    """What each file held before its first edit, or None if it is new."""
    written: dict[str, str] = {}
    """What Tenon last put into each file that it edited."""
    disturbed: set[str] = set()
    """The files that someone else has changed meanwhile."""
    unreadable: dict[str, str] = {}
    failure: str = ""
    """The output of the check that failed last."""
    tries: list[Try] = []
    mended: set[tuple[str, str]] = set()
    """The functions whose change made fewer tests fail."""

    @property
    def files(self) -> dict[str, str]:
        return {path: texts[-1] for path, texts in self.versions.items()}

    @property
    def changed(self) -> list[str]:
        return [path for path, text in self.written.items() if text != self.versions[path][0]]

    @property
    def named_files(self) -> list[str]:
        return [path for path in self.versions if any(request.same_file(mention, path) for mention in self.mentions)]

    @property
    def wants_change(self) -> bool:
        return request.wants_change(self.task, names_files=bool(request.paths_in(self.task)))

    def may_edit(self, path: str) -> bool:
        return not is_test(path) or request.asks_for_tests(self.task)

    def outline(self, path: str) -> Outline:
        return outline(self.versions[path][-1], language_of(path))

    def original(self, path: str) -> Outline:
        return outline(self.versions[path][0], language_of(path))

    def first_version(self, target: Suspect) -> Definition:
        return self.original(target.path).find(target.definition.key) or target.definition

    def was_tried(self, target: Suspect) -> bool:
        return any(entry[:2] == target.id for entry in self.tries)

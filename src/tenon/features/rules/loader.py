"""Which rule files apply where, with what they import. One Loader gives each file, and each content, once."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from itertools import takewhile
from pathlib import Path

from msgspec import Struct

from tenon.compat.documents import Document, markdown_files, read_document, read_plain, shown
from tenon.compat.rule_formats import (
    CLAUDE_RULES,
    LATER_FILES,
    LATER_FOLDERS,
    RuleFolder,
    statements,
    without_comments,
    without_repeats,
)
from tenon.core import other_agents
from tenon.core.effects import Read
from tenon.core.errors import UsageError
from tenon.core.prose import UNSPACED, beginnings
from tenon.core.tokens import text_tokens
from tenon.engine import Session
from tenon.policy.secret_files import looks_secret

NAMES = ("agents.md", "claude.md", "claude.local.md", ".cursorrules", ".aizen_rules")
OVERRIDE = "agents.override.md"
OTHER_AGENTS = tuple(f"{each.name}/{each.user_rules}" for each in other_agents.FOLDERS if each.user_rules)
FOREIGN = frozenset({"node_modules", "site-packages", ".git"})
"""What lies under these was written by others, and gives no rules."""
_WANTED = frozenset({OVERRIDE, *NAMES, "gemini.md", ".claude", ".cursor", ".github"})

MAX_IMPORT_DEPTH = 5
MAX_FILES = 500
MAX_CHARACTERS = 2_000_000
LARGE_TOKENS = 8_000


class RuleFile(Struct, frozen=True):
    path: Path
    name: str
    text: str
    imported_by: str = ""

    @property
    def block(self) -> str:
        name = " ".join(self.name.replace(">", "›").split())
        return f"<rules {name}>\n{self.text}\n</rules>"


class _Conditional(Struct, frozen=True):
    document: Document
    base: Path
    patterns: list[str]
    own: bool
    later: bool


class Loader:
    """`own` marks the user's own files, which may import from anywhere."""

    def __init__(self, session: Session) -> None:
        self.problems: list[str] = []
        self.repeats: list[tuple[str, str]] = []
        """Files that were left out, each with the one that says the same."""
        self.ignored: dict[Path, list[str]] = {}
        """The keys of each header that Tenon has no use for."""
        self._session = session
        self._folders: set[Path] = set()
        self._real_paths: dict[Path, str] = {}
        self._texts: dict[str, str] = {}
        self._size = 0
        self._waiting: list[_Conditional] = []

    @cached_property
    def _top(self) -> Path:
        """The repository's root, which may lie above the folder that Tenon works in."""
        root = self._session.root
        return next((folder for folder in (root, *root.parents) if os.path.lexists(folder / ".git")), root)

    def outer(self) -> list[RuleFile]:
        """The user's own files, then the project's from the repository's root down to the working folder."""
        root = self._session.root
        home = Path.home()
        files = [*self._folder(self._session.home, own=True), *self._folder(home, own=True)]
        for path in (home / name for name in OTHER_AGENTS if os.path.exists(home / name)):
            files += self._file(path, own=True, later=path.name in LATER_FILES)
        for folder in reversed((root, *root.parents)):
            files += self._folder(folder) if folder.is_relative_to(self._top) else ()
        return files

    def toward(self, path: Path) -> list[RuleFile]:
        """The files that apply to `path`, beyond those that were given already."""
        if path == self._session.root and path in self._folders and not self._waiting:
            return []  # Most commands run there.
        path = Path(os.path.realpath(path))
        files = list[RuleFile]()
        if not path.is_relative_to(self._top):
            return files
        folder = self._top
        for name in takewhile(lambda part: part not in FOREIGN, path.relative_to(self._top).parts):
            folder /= name
            files += self._folder(folder)
        for waiting in [each for each in self._waiting if _matches(each.patterns, each.base, path)]:
            self._waiting.remove(waiting)
            files += self._take(waiting.document, waiting.own, "", 0, later=waiting.later)
        return files

    def _folder(self, folder: Path, *, own: bool = False) -> Iterator[RuleFile]:
        if folder in self._folders:
            return
        try:
            names = sorted(name for name in os.listdir(folder) if name.lower() in _WANTED)
        except OSError:
            return
        self._folders.add(folder)
        overridden = any(name.lower() == OVERRIDE for name in names)
        for wanted in (OVERRIDE, *NAMES[1:]) if overridden else NAMES:
            for path in (folder / name for name in names if name.lower() == wanted):
                yield from () if os.path.isdir(path) else self._file(path, own)
        if ".claude" in names:
            if os.path.exists(folder / ".claude/CLAUDE.md"):
                yield from self._file(folder / ".claude/CLAUDE.md", own)
            yield from self._rule_folder(folder, CLAUDE_RULES, own)
        if {".cursor", ".github", "gemini.md"} & {name.lower() for name in names}:
            yield from self._later_files(folder, names, own)

    def _later_files(self, folder: Path, names: list[str], own: bool) -> Iterator[RuleFile]:
        spelled = {name.lower(): name for name in names}
        for name in LATER_FILES:
            path = folder / spelled.get(name.lower(), name)
            if os.path.isfile(path):
                yield from self._file(path, own, later=True)
        for kind in LATER_FOLDERS:
            yield from self._rule_folder(folder, kind, own)

    def _rule_folder(self, folder: Path, kind: RuleFolder, own: bool) -> Iterator[RuleFile]:
        if not os.path.isdir(folder / kind.path):
            return
        try:
            for path in markdown_files(folder / kind.path, suffixes=kind.suffixes):
                try:
                    yield from self._headed_file(path, folder, kind, own)
                except UsageError as error:
                    self.problems.append(str(error))
        except UsageError as error:
            self.problems.append(str(error))

    def _headed_file(self, path: Path, folder: Path, kind: RuleFolder, own: bool) -> Iterator[RuleFile]:
        """One with patterns waits until such a path is touched. One that is read on request is only named."""
        self._check(path, own)
        document = read_document(path, self._session.settings.encoding)
        self.ignored[path] = [field.name for field in document.other_fields(kind.keys)]
        later = kind in LATER_FOLDERS
        patterns = kind.patterns(document)
        if patterns:
            self._waiting.append(_Conditional(document, self._session.root if own else folder, patterns, own, later))
        elif patterns is not None:
            yield from self._take(document, own, "", 0, later=later)
        elif document.text("description"):
            offer = f"Read this file if it fits the task: {document.text('description')}"
            yield RuleFile(path, shown(path, self._session.root), offer)
        else:
            self.ignored[path].append("its text (the header says nowhere that it applies; mention it with @)")

    def _file(
        self, path: Path, own: bool, imported_by: str = "", depth: int = 0, *, later: bool = False
    ) -> Iterator[RuleFile]:
        try:
            if depth or os.path.realpath(path) != str(path) or any(self._session.gate.book.of("deny", "read")):
                self._check(path, own)
            document = read_plain(path, self._session.settings.encoding)
        except UsageError as error:
            self.problems.append(str(error))
        else:
            yield from self._take(document, own, imported_by, depth, later=later)

    def _check(self, path: Path, own: bool) -> None:
        """Rule files need no trust, so a link or an import must not reach what the model could not read itself."""
        session = self._session
        real = Path(os.path.realpath(path))
        if looks_secret(str(real)):
            raise UsageError(f"{path} is not loaded as a rule, because it looks like a secret")
        if session.gate.judge([Read(path)], "read").decision == "deny":
            raise UsageError(f"{path} is not loaded as a rule, because a deny rule covers it")
        if not (own or session.config.trusted or real.is_relative_to(self._top) or session.gate.may_read(real)):
            cause = f"{'it' if real == path else real} is outside the project"
            raise UsageError(f"{path} is not loaded as a rule, because {cause}; add its folder to read_roots")

    def _take(self, document: Document, own: bool, imported_by: str, depth: int, *, later: bool) -> Iterator[RuleFile]:
        path = document.path
        text = without_comments(document.body.strip())
        real = Path(os.path.realpath(path))
        name = shown(path, self._session.root)
        first = self._real_paths.get(real) or self._texts.get(text)
        if first:
            self.repeats += [] if imported_by or first == name else [(name, first)]
            return
        if later:
            text = without_repeats(text, {said for earlier in self._texts for said in statements(earlier)})
        if len(self._real_paths) >= MAX_FILES or self._size + len(text) > MAX_CHARACTERS:
            self.problems.append(
                f"{path}: is not loaded: rules end at {MAX_FILES} files or {MAX_CHARACTERS:,} characters"
            )
            return
        self._real_paths[real] = name
        self._size += len(text)
        self.problems += filter(None, [document.warning])
        tokens = text_tokens(text)
        if tokens > LARGE_TOKENS:
            self.problems.append(f"{path} is loaded whole, and adds about {tokens:,} tokens to every request")
        if _is_pointer(text, real.parent):
            text = f"@{text}"
        if "@" in text:
            imports = list(self._imports(document, text, real.parent))
        else:
            imports = []
        if text and not (len(imports) == 1 and len(text.split()) == 1):
            self._texts[text] = name
            yield RuleFile(path, name, text, imported_by)
            imported_by = name
        for target in imports:
            if depth < MAX_IMPORT_DEPTH:
                yield from self._file(target, own, imported_by, depth + 1)
            elif target not in self._real_paths:
                self.problems.append(f"{path}: {target} is not loaded: imports nest at most {MAX_IMPORT_DEPTH} deep")

    def _imports(self, document: Document, text: str, folder: Path) -> Iterator[Path]:
        """Only an existing file is an import, so `@param` and `@scope/package` stay words."""
        start = document.body_line + document.body[: -len(document.body.lstrip()) or None].count("\n")
        for number, word in _mentions(text):
            spellings = (word, word.rstrip(".,;:!?)*_"), *beginnings(word))
            readings = (Path(os.path.normpath(folder / os.path.expanduser(each))) for each in spellings)
            target = next((path for path in readings if os.path.isfile(path)), None)
            if target:
                yield target
            elif re.search(r"^(\.\.?|~)/|\.(md|txt)\W*$", word, re.IGNORECASE):
                self.problems.append(
                    f"{document.path}:{start + number}: @{word} is not imported: there is no such file"
                )


def _is_pointer(text: str, folder: Path) -> bool:
    """Where links are not supported, git checks one out as a file that holds only its target's name."""
    return text.lower().endswith(".md") and len(text.split()) == 1 and os.path.isfile(folder / text)


def _mentions(text: str) -> Iterator[tuple[int, str]]:
    """The `@words` outside code, each with the number of lines above it."""
    fence = ""
    for number, line in enumerate(text.split("\n")):
        marks = re.match(r"\s*(`{3,}(?!.*`)|~{3,})", line)
        if marks:
            fence = "" if fence and marks[1].startswith(fence) else fence or marks[1]
        elif not fence and "@" in line:
            prose = " ".join(re.split("`+", line)[::2])
            for word in re.findall(rf"(?<![^\s(*_{UNSPACED}])@((?:\\ |(?!(?<=[{UNSPACED}])@)[^\s#])+)", prose):
                yield number, word.replace("\\ ", " ")


def _matches(patterns: list[str], base: Path, path: Path) -> bool:
    from pathspec import GitIgnoreSpec

    lines = [line for pattern in patterns for line in _without_braces(pattern.strip("\"'"))]
    try:
        return path.is_relative_to(base) and GitIgnoreSpec.from_lines(lines).match_file(path.relative_to(base))
    except (ValueError, re.error):
        return True  # a rule too many does less harm than a rule that is lost


def _without_braces(pattern: str) -> list[str]:
    """`*.{ts,tsx}` is two patterns."""
    patterns = [pattern]
    while len(patterns) <= MAX_FILES and (group := re.search(r"\{([^{}]*)\}", patterns[0])):
        whole = patterns.pop(0)
        patterns += [whole[: group.start()] + choice + whole[group.end() :] for choice in group[1].split(",")]
    return patterns

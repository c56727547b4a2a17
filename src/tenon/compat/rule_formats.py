"""The rule files of other agents, and what of their text is worth sending."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from tenon.compat.documents import Document


class RuleFolder(NamedTuple):
    """A folder of rule files, each of whose headers says where it applies."""

    path: str
    suffixes: tuple[str, ...]
    patterns_key: str
    always_key: str = ""
    otherwise: Literal["always", "on request"] = "on request"
    """What holds for a file with no patterns."""

    @property
    def keys(self) -> tuple[str, ...]:
        return ("name", "description", self.patterns_key, self.always_key)

    def patterns(self, document: Document) -> list[str] | None:
        """An empty list if it applies everywhere, and None if it is only to be read when it fits the task."""
        patterns = document.words(self.patterns_key) or []
        if (self.always_key and document.flag(self.always_key, False)) or {"**", "**/*"} & set(patterns):
            return []
        if patterns or self.otherwise == "always":
            return patterns
        return None


CLAUDE_RULES = RuleFolder(".claude/rules", (".md",), "paths", otherwise="always")
LATER_FOLDERS = (
    RuleFolder(".cursor/rules", (".mdc", ".md"), "globs", "alwaysApply"),
    RuleFolder(".github/instructions", (".instructions.md",), "applyTo"),
)
LATER_FILES = ("GEMINI.md", ".github/copilot-instructions.md")
"""These and `LATER_FOLDERS` often repeat AGENTS.md for another agent, so only what is new in them is sent."""

_FENCE = r"^[ \t]*(?P<fence>`{3,}|~{3,}).*?(?:^[ \t]*(?P=fence)|\Z)"
_COMMENT = rf"(?ms)(?P<code>{_FENCE})|^[ \t]*(?:<!--(?:(?!-->).)*-->[ \t]*)+\n?"
_BLOCK = rf"(?ms){_FENCE}|^#[^\n]*|^[ \t]*\S[^\n]*(?:\n(?!#|[-*+] |\d+\. |[ \t]*(?:```|~~~))[ \t]*\S[^\n]*)*"


def without_comments(text: str) -> str:
    """An HTML comment that starts a line is a note for people, unless it stands in code."""
    if "<!--" not in text:
        return text
    return re.sub(_COMMENT, lambda found: found["code"] or "", text).strip()


def statements(text: str) -> set[str]:
    return {_plain(block) for block in _blocks(text)}


def without_repeats(text: str, said: set[str]) -> str:
    """Without the paragraphs and list items that were said, nor the headings that have nothing left under them."""
    blocks = list(_blocks(text))
    kept = [block for block in blocks if block.startswith("#") or _plain(block) not in said]
    if len(kept) == len(blocks):
        return text
    new: list[str] = []
    for block in reversed(kept):
        if not _level(block) or (new and not 0 < _level(new[-1]) <= _level(block)):
            new.append(block)
    return "\n\n".join(reversed(new))


def _blocks(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(_BLOCK, text))


def _level(block: str) -> int:
    """Of a heading, or 0."""
    return len(block) - len(block.lstrip("#"))


def _plain(block: str) -> str:
    return " ".join(re.sub(r"^\s*([-*+]|\d+\.) ", "", block).casefold().split()).rstrip(".")

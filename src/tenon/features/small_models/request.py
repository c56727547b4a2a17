"""What a request asks for, as far as its words show: an answer or a change, and of which files and functions."""

import re
from pathlib import PurePosixPath

from tenon.core.languages import is_test
from tenon.features.small_models.syntax import LANGUAGES, words

MAX_SCANNED_CHARS = 20_000

_SUFFIXES = "|".join(LANGUAGES) + (
    "|cc|cpp|hpp|cs|rb|php|kt|swift|scala|lua|pl|ex|exs|hs|zig|dart|sql|html|css|scss|vue|svelte"
    "|md|rst|txt|json|toml|yaml|yml|ini|cfg|conf|xml|csv"
)
_PATH = re.compile(
    rf"(?<![\w./~:-])(?:file://)?([\w./-]*\w\.(?:{_SUFFIXES})|(?:[\w.-]+/)*(?:Make|Docker)file)(?![\w(]|\.\w)", re.I
)
_FOREIGN = re.compile(r"site-packages|node_modules|/lib/python|/rustc/|/\.cargo/|^/usr/|(^|/)\.\./")
_VERBS = (
    "add|change|complete|convert|correct|create|debug|delete|drop|edit|extend|fill|finish|fix|get|handle|implement"
    "|improve|make|modify|move|optimi[sz]e|refactor|remove|rename|repair|replace|rewrite|set|simplify|update|use|write"
)
_COMMAND = re.compile(
    rf"(?:^|[.!?:;,]\s+|\b(?:please|and|then|now|(?:can|could|would|will) you)\s+)(?:{_VERBS})\b", re.I | re.M
)
_QUESTION = re.compile(
    r"\W*(?:please |(?:can|could|would) you )*(what|why|how|where|when|which|who|is|are|does|do|should|explain"
    r"|describe|summari[sz]e|review|show|tell|list|read|compare|find|count|translate|suggest|give)\b",
    re.I,
)
_NAMED = re.compile(
    rf"`([\w.]+)(?:\(\))?`|\b(\w+)\(|\b([a-z]\w*[_A-Z]\w*)|\b(\w+)(?= (?i:function|method|class)\b)"
    rf"|\b(?i:function|method|class|{_VERBS}) (?=(\w+))"
)


def paths_in(text: str) -> list[str]:
    """Words that look like files of the project, in order."""
    found = (match[1].removeprefix("./") for match in _PATH.finditer(text[:MAX_SCANNED_CHARS]))
    return list(dict.fromkeys(path for path in found if not _FOREIGN.search(path)))


def same_file(mention: str, path: str) -> bool:
    """A mention may be shorter than the project's path (a bare name) or longer (an absolute path)."""
    return f"/{path}".endswith(f"/{mention}") or (mention.startswith("/") and mention.endswith(f"/{path}"))


def is_code(path: str) -> bool:
    return PurePosixPath(path).suffix.removeprefix(".").lower() in LANGUAGES


def names_in(text: str) -> list[str]:
    """Words that are written or placed like the name of a function."""
    prose = _PATH.sub(".", text[:MAX_SCANNED_CHARS])
    found = (word for match in _NAMED.finditer(prose) for word in words(" ".join(filter(None, match.groups()))))
    return [
        word for word in dict.fromkeys(found) if word.lower() not in ("the", "a", "an", "it", "this", "that", "all")
    ]


def words_in(text: str) -> set[str]:
    return set(words(_PATH.sub(" ", text[:MAX_SCANNED_CHARS])))


def wants_change(text: str, *, names_files: bool) -> bool:
    """Code in the answer to anything else is only shown."""
    text = text[:MAX_SCANNED_CHARS].strip()
    if re.search(r"\b(do not|don't|without) (chang|edit|modify|touch)\w* (any ?thing|any files?|it\b)", text, re.I):
        return False
    if _QUESTION.match(text):
        orders = rf"(?:[.?!]\s+(?:please )?|\bthen |^(?:read|find|review)\b.*\band )(?:{_VERBS})\b"
        return bool(re.search(orders, text, re.I))
    return bool(_COMMAND.search(text)) or (names_files and not text.endswith(("?", "\uff1f")))


def about_failure(text: str) -> bool:
    return bool(re.search(r"\b(fix|repair|debug|bugs?|broken|fail\w*|pass(es|ing)?)\b", text, re.I))


def about_tests(text: str) -> bool:
    return bool(re.search(r"\b(tests?|specs?|pytest|checks?)\b", text, re.I))


def asks_for_tests(text: str) -> bool:
    """Only then may a test be edited: otherwise a model would make it pass by changing it."""
    if re.search(r"\b(fail\w*|pass(es|ing)?)\b", text, re.I):
        return False
    paths = paths_in(text)
    writes = re.search(r"\b(add|write|create|update)\b( \w+){0,3} tests?\b", text, re.I)
    return bool(writes) or (bool(paths) and all(map(is_test, paths)) and not about_failure(text))


def removable(text: str) -> set[str]:
    """The names that may vanish from a file."""
    if re.search(r"\b(remove|delete|drop|rename|replace|inline|move)\b", text, re.I):
        return words_in(text)
    return set()

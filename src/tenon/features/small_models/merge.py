"""Puts the code of an answer into a file.

A small model's fence is rarely the file: it leaves out imports and neighbours, and adds a demonstration. So its
definitions replace those of the same name, what they need comes with them, and the rest is dropped.
"""

import re
import sys
import textwrap
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from tenon.features.small_models.syntax import Definition, Outline, language_of, outline, words
from tenon.workspace.indentation import indent_of
from tenon.workspace.linediff import split_lines

SHORT_FILE_LINES = 10
"""A longer file is never replaced whole by less than half as much, unless the task is to remove something."""

_ELISION = re.compile(
    r"^[^\w\n]*(\.\.\.|…) *(rest|existing|other|same)|^[^\w\n]*(rest of|existing code|remains? (the )?same)",
    re.I | re.M,
)
_DEMONSTRATION = re.compile(r"main|Main|tests?|[Tt]est[_A-Z]\w*|(example|demo)\w*")
_IMPORT_WORDS = {"import", "from", "as", "use", "const", "let", "var", "require", "static", "java", "std"}


class Unusable(Exception):
    """Why an answer cannot go into the file."""


class Unchanged(Unusable):
    def __init__(self) -> None:
        super().__init__("its code is the same as before")


class _Splice(NamedTuple):
    first: int
    end: int
    text: str


def merge(
    path: str,
    old: str,
    code: str,
    *,
    whole: bool,
    unseen: Collection[str] = (),
    removable: Collection[str] = (),
    keep_docs: bool = False,
) -> str:
    """The file's new text. `whole` says that the model saw all of it and may have sent all of it back.

    `unseen` are the keys of functions that it was not shown, and `removable` the names that the task may remove.
    `keep_docs` says that the task is only about code. A model copies a docstring carelessly, examples and all.
    """
    language = language_of(path)
    before = outline(old, language)
    code = textwrap.dedent(code).strip("\n") + "\n"
    answer = outline(code, language)
    if answer.broken and not outline(wrapped := f"class _ {{\n{code}}}\n", language).broken:
        code, answer, whole = wrapped, outline(wrapped, language), False  # Methods without their class.
    if answer.broken and not before.broken:
        raise Unusable("its code has a syntax error")
    if not old.strip():
        return code
    if whole and _is_whole_file(before, answer, removable):
        _require_complete(old, code, may_shrink=bool(removable or answer.functions))
        return code
    if all(_counterpart(function, answer) for function in before.functions):
        unseen = ()
    splices = list(_definitions(before, answer, unseen, old, keep_docs))
    if not splices:
        raise Unusable("its code defines nothing that belongs in the file")
    taken = "".join(splice.text for splice in splices)
    imports = "".join(f"{line}\n" for line in _imports(path, before, answer, taken, old))
    if imports:
        gap = "" if before.imports else "\n" * (1 + (language == "python"))
        splices.insert(0, _Splice(before.imports_end, before.imports_end, imports + gap))
    new = _spliced(old, splices)
    if outline(new, language).broken and not before.broken:
        raise Unusable("its code does not fit into the file")
    return new


def _require_complete(old: str, code: str, *, may_shrink: bool) -> None:
    size = old.count("\n")
    if _ELISION.search(code) and not _ELISION.search(old):
        raise Unusable("its code leaves part of the file out")
    if size > SHORT_FILE_LINES and code.count("\n") < size / 2 and not may_shrink:
        raise Unusable("its code is only a part of the file, and does not say which")


def restore(text: str, current: Definition, original: Definition) -> str:
    return _spliced(text, [_Splice(current.first, current.end, original.text)])


def without(text: str, definition: Definition) -> str:
    return _spliced(text, [_Splice(definition.top, definition.end, "")])


def realigned(code: str, language: str) -> str:
    """Small models often indent a line by one space too many, which Python alone refuses."""
    answer = outline(code, language)
    if language != "python" or not answer.broken:
        return code
    return "".join(
        line[1:] if len(indent_of(line)) % 4 == 1 and line[0] == " " and row not in answer.literal_rows else line
        for row, line in enumerate(split_lines(code))
    )


def _spliced(text: str, splices: list[_Splice]) -> str:
    lines = split_lines(text if text.endswith("\n") else f"{text}\n")
    pieces = []
    at = 0
    for splice in sorted(splices, key=lambda splice: splice[:2]):
        if splice.first >= at:
            pieces += [*lines[at : splice.first], splice.text]
            at = splice.end
    return "".join([*pieces, *lines[at:]])


def _is_whole_file(before: Outline, answer: Outline, removable: Collection[str]) -> bool:
    """Whether to take the answer as it stands, because definitions alone could not carry the change."""
    missing = {old.name for old in before.definitions if not _counterpart(old, answer)}
    if any((new := _counterpart(old, answer)) and new.hollow and not old.hollow for old in before.functions):
        return False
    if any(name not in removable for name in missing):
        return not before.functions and answer.statements
    if missing or not before.definitions:
        return True
    kept_imports = bool(answer.imports) or not before.imports
    return before.broken or (before.statements and answer.statements and kept_imports)


def _counterpart(definition: Definition, other: Outline) -> Definition | None:
    """The definition in `other` that stands for this one: by class and name, else by name alone."""
    named = [d for d in other.definitions if d.name == definition.name and d.kind == definition.kind]
    owned = [d for d in named if d.owner == definition.owner]
    if len(owned) > 1:  # Overloads, or a property and its setter.
        return max(
            owned, key=lambda d: (words(d.head) == words(definition.head), -abs(len(d.head) - len(definition.head)))
        )
    known_owner = any(d.name == definition.owner for d in other.definitions)
    if owned:
        return owned[0]
    if len(named) == 1 and not known_owner:
        return named[0]
    return None


def _definitions(
    before: Outline, answer: Outline, unseen: Collection[str], old: str, keep_docs: bool
) -> Iterator[_Splice]:
    pairs = [(new, _counterpart(new, before)) for new in answer.definitions]
    matched = [(new, known) for new, known in pairs if known and known.kind == "function"]
    added: set[str] = set()
    for new, known in reversed(pairs):  # Of two versions in one answer, the later is the model's last word.
        if known and known.key not in added and known.key not in unseen and _may_replace(known, new, answer):
            added.add(known.key)
            yield _Splice(known.first, known.end, _replacement(known, new, answer, keep_docs))
    for new, known in pairs:
        if not known and new.owner not in added and _is_worth_adding(new, answer, [each for each, _ in matched]):
            added.add(new.name)
            yield _addition(new, answer, before, [known for _, known in matched], old)


def _may_replace(known: Definition, new: Definition, answer: Outline) -> bool:
    demonstrates = _is_value_after_code(new, answer) and not new.name.isupper() and "exports" not in new.name
    if demonstrates or known.kind == "container":
        return False
    return not _DEMONSTRATION.fullmatch(known.owner.removeprefix("Main"))


def _is_worth_adding(new: Definition, answer: Outline, replacing: list[Definition]) -> bool:
    if _DEMONSTRATION.fullmatch(new.name):
        return False
    if new.kind == "container" and (new.name == "_" or any(member.owner == new.name for member in replacing)):
        return False
    if _is_value_after_code(new, answer) and not new.name[0].isupper():
        return False
    return bool(replacing) or not (new.owner and _DEMONSTRATION.fullmatch(new.owner))


def _is_value_after_code(new: Definition, answer: Outline) -> bool:
    starts = [function.first for function in answer.functions if not _DEMONSTRATION.fullmatch(function.name)]
    return new.kind == "value" and bool(starts) and new.first > max(starts)


def _replacement(known: Definition, new: Definition, answer: Outline, keep_docs: bool) -> str:
    """`new` in the place of `known`, which keeps the decorators, modifiers, types and docstring that were left out."""
    if _ELISION.search(new.body) or ((new.stub or new.hollow) and not known.stub):
        return known.text
    text = _reindented(new, answer, indent_of(known.head), _step(known))
    if known.kind != "function":
        return text
    head_lines = new.head.count("\n")
    cut = sum(map(len, split_lines(text)[:head_lines])) + len(new.head.rpartition("\n")[2].lstrip())
    cut += len(indent_of(split_lines(text)[head_lines]))
    head = text[:cut]
    rest = text[cut:]
    remaining = iter(re.findall(r"\w+|\S", known.head))
    if all(token in remaining for token in re.findall(r"\w+|\S", head)) and head.count(",") == _commas(
        known.head, head
    ):
        head = known.head
    elif not head.lstrip().startswith("@"):
        head = "".join(re.findall(r"^[ \t]*@.*\n", known.head, re.M)) + head
    fills_stub = known.stub and not new.stub
    keeps_doc = keep_docs or fills_stub or known.has_long_doc or not new.doc
    if known.doc and new.body.startswith("\n") and keeps_doc:
        return head + known.doc + "\n" + rest.split("\n", new.doc.count("\n") + 1)[-1]
    return head + rest


def _commas(head: str, like: str) -> int:
    """The commas of `head` that part its parameters, or all of them if `like` has types too."""
    signature = re.sub(r"^[ \t]*@.*\n", "", head, flags=re.M)
    return (signature if "[" in like else re.sub(r"\[[^()]*?\]+", "", signature)).count(",")


def _addition(new: Definition, answer: Outline, before: Outline, replaced: list[Definition], old: str) -> _Splice:
    """A member goes after its class's last one, a helper or constant before its user, and the rest after all."""
    members = _future_siblings(new, before, replaced)
    top_level = [d for d in before.definitions if not indent_of(d.head) and "exports" not in d.name]
    comment = textwrap.dedent(new.comment)
    step = next(filter(None, map(_step, before.functions)), "")
    if members:
        margin = indent_of(members[-1].head)
        text = textwrap.indent(comment, margin) + _reindented(new, answer, margin, step)
        return _Splice(members[-1].end, members[-1].end, f"\n{text}")
    if new.head.rstrip().endswith(":") or any(d.head.endswith(":") for d in top_level):
        gap = "\n\n"
    else:
        gap = "\n"
    text = comment + _reindented(new, answer, "", step)
    users = [d for d in top_level if any(d.first <= known.first < d.end for known in replaced)]
    if users or (new.kind == "value" and top_level):
        at = (users or top_level)[0].top
        return _Splice(at, at, text + gap)
    functions = [d for d in top_level if d.kind != "value" and not _DEMONSTRATION.fullmatch(d.name)]
    at = functions[-1].end if functions else len(split_lines(old))
    return _Splice(at, at, gap + text)


def _future_siblings(new: Definition, before: Outline, replaced: list[Definition]) -> list[Definition]:
    """The members of the class that `new` belongs in, if it belongs in one."""
    is_method = "(self" in new.head
    owner = ""
    if new.owner or is_method:
        owner = next((known.owner for known in replaced if known.owner), "")
    classes = [d for d in before.definitions if d.kind == "container"]
    if is_method and classes and not (owner or new.owner):  # A method alone: its class is the one it is most like.
        owner = max(classes, key=lambda d: len({*words(d.text)} & {*words(new.text)})).name
    return [d for d in before.definitions if d.owner and d.owner in (new.owner, owner)]


def _step(definition: Definition) -> str:
    """One level of indentation inside the definition, if it shows any."""
    inside = [line for line in (definition.doc + definition.body).split("\n")[1:] if line.strip()]
    if inside:
        return indent_of(inside[0]).removeprefix(indent_of(definition.head))
    return ""


def _reindented(new: Definition, answer: Outline, margin: str, step: str) -> str:
    own_margin = indent_of(new.head)
    own_step = _step(new)
    lines = []
    for row, line in enumerate(split_lines(new.text), new.first):
        if row not in answer.literal_rows and line.strip():
            indent = indent_of(line).removeprefix(own_margin)
            line = margin + (indent.replace(own_step, step) if own_step and step else indent) + line.lstrip(" \t")
        lines.append(line)
    return "".join(lines)


def _imports(path: str, before: Outline, answer: Outline, taken: str, old: str) -> Iterator[str]:
    """The answer's imports that the code taken from it needs, and Python's own modules that it forgot."""
    used = set(words(taken))
    present = set(words("\n".join(before.imports)))
    defined = {definition.name for definition in before.definitions}
    for line in answer.imports:
        names = set(words(line)) - _IMPORT_WORDS
        needed = names & used - present or ("*" in line or line.startswith("#"))
        if needed and line not in before.imports and not names & defined and PurePosixPath(path).stem not in names:
            present |= names
            yield line
    if language_of(path) == "python":
        for name in sorted(set(re.findall(r"(?<![\w.])(\w+)\.\w+\(", taken)) & sys.stdlib_module_names - present):
            if not re.search(rf"(?<![\w.]){name} *[=,:)]|\b(for|as) {name}\b", old + taken):
                yield f"import {name}"

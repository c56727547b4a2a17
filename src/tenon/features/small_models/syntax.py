"""A source file as its definitions and imports, found with tree-sitter."""

import re
import textwrap
from collections.abc import Iterator
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Literal

from msgspec import Struct
from tree_sitter import Node

from tenon.core.languages import BY_EXTENSION, BY_ID, parse, syntax_problems
from tenon.core.text import readable_text
from tenon.workspace.linediff import split_lines

LONG_DOCSTRING_LINES = 20
LANGUAGES = {extension: language.id for extension, language in BY_EXTENSION.items()}

_FUNCTION = re.compile(r"(generator_)?function_(definition|declaration|item)|(method|constructor)_de\w+")
_CONTAINER = re.compile(r"(abstract_)?class_de\w+|(impl|trait|mod)_item")
_IMPORT = re.compile(r"(future_)?import_\w+|use_declaration|preproc_include")
_PLACEHOLDER = re.compile(
    r"(pass|\.\.\.|raise NotImplemented.*|(todo|unimplemented)!.*"
    r"|(throw|panic|raise)\b.*(implement|todo|unsupported).*)?",
    re.I,
)
_TRIVIAL_RETURN = re.compile(r"return\b[ \w\"'\[\]{}-]{0,8};?")


class Definition(Struct, frozen=True):
    """Whole lines of a file, `first` to `end` (from 0, `end` excluded), split as `head + doc + body`."""

    kind: Literal["function", "container", "value"]
    name: str
    owner: str
    first: int
    end: int
    comment: str
    """The comment lines just above `first`."""
    head: str
    """Decorators, modifiers and signature."""
    doc: str
    body: str
    stub: bool = False

    @property
    def key(self) -> str:
        if self.owner:
            return f"{self.owner}.{self.name}"
        return self.name

    @property
    def text(self) -> str:
        return self.head + self.doc + self.body

    @property
    def length(self) -> int:
        """Its lines, without the docstring."""
        return self.end - self.first - self.doc.count("\n")

    @property
    def has_long_doc(self) -> bool:
        return self.doc.count("\n") > LONG_DOCSTRING_LINES

    @property
    def hollow(self) -> bool:
        """Its body stands for code that is not there."""
        return self.body.strip() in ("...", "pass")

    @property
    def top(self) -> int:
        return self.first - self.comment.count("\n")


class Outline(Struct, frozen=True):
    definitions: list[Definition] = []
    imports: list[str] = []
    imports_end: int = 0
    """The line at which another import belongs."""
    statements: bool = False
    """It has top-level code that is neither a definition nor an import."""
    literal_rows: frozenset[int] = frozenset()
    """Lines that begin inside a string, whose indentation is data."""
    broken: bool = False

    @property
    def functions(self) -> list[Definition]:
        return [definition for definition in self.definitions if definition.kind == "function"]

    def find(self, key: str) -> Definition | None:
        """The last of that name, since overloads come before the function that they describe."""
        return next((definition for definition in reversed(self.functions) if definition.key == key), None)


def language_of(path: str) -> str:
    """The name that a fence gives the file's language."""
    suffix = PurePosixPath(path).suffix.removeprefix(".").lower()
    return LANGUAGES.get(suffix, suffix)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W\d]\w*", text)


@lru_cache(maxsize=512)
def outline(text: str, language: str) -> Outline:
    """Empty for a language that Tenon has no grammar for."""
    if language not in BY_ID:
        return Outline()
    data = text.encode(errors="replace")
    root = parse(data, BY_ID[language])
    definitions = list[Definition]()
    imports = list[str]()
    imports_end = 0
    statements = False
    for node in root.named_children:
        if _IMPORT.fullmatch(node.type) or re.match(r"(const|let|var) [^=]+= *require\(", _text(node)):
            specs = [f"import {_text(spec)}" for spec in _descendants(node) if spec.type == "import_spec"]
            imports += specs or [_text(node).strip()]
        elif found := list(_definitions(node, "", data)):
            definitions += found
            continue
        elif "comment" in node.type and not _text(node).startswith("#!"):
            continue
        elif not (re.match("package_|hash_bang|comment", node.type) or _is_docstring(node)):
            statements |= node.type != "attribute_item"
            continue
        if not definitions and not statements:
            imports_end = _end_row(node)
    broken = bool(syntax_problems(text, BY_ID[language]))
    return Outline(definitions, imports, imports_end, statements, _literal_rows(root), broken)


def statements_around(text: str, language: str, row: int, most: int) -> range | None:
    """The rows of whole statements that hold `row`, if there are such within `most` rows."""
    line = split_lines(text)[row]
    point = (row, len(line) - len(line.lstrip()))
    node = parse(text.encode(errors="replace"), BY_ID[language]).descendant_for_point_range(point, point)
    statement = None
    while node and node.parent and _end_row(node) - node.start_point[0] <= most:
        if re.search("block$|compound_statement|statement_list", node.parent.type) and node.is_named:
            statement = node
        node = node.parent
    if statement is None:
        return None
    first, end = statement.start_point[0], _end_row(statement)
    above, below = statement.prev_named_sibling, statement.next_named_sibling
    if above and not _is_docstring(above) and end - above.start_point[0] <= most:
        first = above.start_point[0]
    if below and _end_row(below) - first <= most:
        end = _end_row(below)
    return range(first, end)


def _literal_rows(root: Node) -> frozenset[int]:
    rows: set[int] = set()
    for node in _descendants(root):
        is_string = "string" in node.type and node.type.endswith(("string", "literal"))
        if is_string and node.parent and not _is_docstring(node.parent):
            rows.update(range(node.start_point[0] + 1, _end_row(node)))
    return frozenset(rows)


def _unwrapped(outer: Node) -> Node:
    """The definition inside decorators, an export or a declaration."""
    node = outer.child_by_field_name("definition") or outer.child_by_field_name("declaration") or outer
    wrappers = ("lexical_declaration", "variable_declaration", "expression_statement", "type_declaration")
    if node.type in wrappers and node.named_children:
        return node.named_children[0]
    return node


def _parts(node: Node, body: Node) -> tuple[int, int, list[Node]]:
    """Where a definition's head ends, where its docstring does, and the statements that follow."""
    colon = next((child for child in node.children if child.type == ":"), None)
    head_end = colon.end_byte if colon else body.start_byte
    code = [child for child in body.named_children if "comment" not in child.type]
    if code and colon and _is_docstring(code[0]):
        return head_end, code[0].end_byte, code[1:]
    return head_end, head_end, code


def _definitions(outer: Node, owner: str, data: bytes) -> Iterator[Definition]:
    node = _unwrapped(outer)
    name = _name(node)
    if not name:
        return
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if value and value.type in ("arrow_function", "function_expression"):
        node = value
    body = node.child_by_field_name("body")
    start = _line_start(data, outer.start_byte)
    end = data.find(b"\n", outer.end_byte - 1) + 1 or len(data)
    kind: Literal["function", "container", "value"] = "value"
    head_end = end
    doc_end = end
    stub = False
    if body and (node == value or _FUNCTION.fullmatch(node.type) or _CONTAINER.fullmatch(node.type)):
        kind = "container" if _CONTAINER.fullmatch(node.type) else "function"
        head_end, doc_end, code = _parts(node, body)
        if kind == "function" and body.type.endswith(("block", "compound_statement")):
            stub = _is_stub("\n".join(map(_text, code)), data[doc_end:end], data[start:head_end])
    receiver = node.child_by_field_name("receiver")
    if receiver:
        owner = "".join(words(_text(receiver))[-1:])
    cuts = (_comment_start(outer, data), start, head_end, doc_end, end)
    comment, head, doc, rest = (readable_text(data[cuts[i] : cuts[i + 1]]) for i in range(4))
    yield Definition(kind, name, owner, outer.start_point[0], _end_row(outer), comment, head, doc, rest, stub)
    if body and kind == "container":
        for member in body.named_children:
            yield from _definitions(member, name, data)


def _name(node: Node) -> str:
    if node.type == "impl_item":
        return "".join(words(_text(node.child_by_field_name("type")))[:1])
    if node.type in ("assignment", "assignment_expression"):
        return _text(node.child_by_field_name("left"))
    if node.type == "command":
        return ""
    while inner := node.child_by_field_name("declarator"):
        node = inner
        if node.type == "identifier":
            return _text(node)
    return _text(node.child_by_field_name("name"))


def _is_stub(code: str, body: bytes, head: bytes) -> bool:
    if re.search(rb"abstract|overload|\b(constructor|__init__)\b", head):
        return False
    return bool(_PLACEHOLDER.fullmatch(code) or (b"TODO" in body.upper() and _TRIVIAL_RETURN.fullmatch(code)))


def _comment_start(node: Node, data: bytes) -> int:
    """Where the comments and attributes that touch `node` from above begin."""
    while (above := node.prev_named_sibling) and re.search("comment|attribute_item", above.type):
        if (
            _end_row(above) != node.start_point[0]
            or data[_line_start(data, above.start_byte) : above.start_byte].strip()
        ):
            break
        node = above
    return _line_start(data, node.start_byte)


def _is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [child.type for child in node.named_children] == ["string"]


def _descendants(node: Node) -> Iterator[Node]:
    """Those that span several lines, and their children: all that imports and literals need."""
    pending = [node]
    while pending:
        node = pending.pop()
        yield node
        if node.start_point[0] != node.end_point[0] or node.type.startswith("import"):
            pending += reversed(node.named_children)


def _line_start(data: bytes, at: int) -> int:
    return data.rfind(b"\n", 0, at) + 1


def _end_row(node: Node) -> int:
    row, column = node.end_point
    return row + (column > 0)


def _text(node: Node | None) -> str:
    if node and node.text:
        return readable_text(node.text)
    return ""


def same_code(one: str, other: str) -> bool:
    """Whether two pieces of code differ only in blank lines and margin."""
    first, second = ([*filter(str.strip, textwrap.dedent(code).splitlines())] for code in (one, other))
    return first == second

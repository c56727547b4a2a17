"""The languages whose symbols are indexed. A new one is a file in `queries/` and a line in `LANGUAGES`.

A query captures each definition under its kind (`@function`, `@class`, `@type`, ...) together with its `@name` and,
where nesting does not tell, its `@owner`. `@call` is a name that is called, and `@import` what is imported.
"""

from functools import cache
from importlib import import_module
from pathlib import Path

import tree_sitter
from msgspec import Struct


class Language(Struct, frozen=True):
    name: str
    extensions: str
    grammar: str
    """`NAME` stands for `tree_sitter_NAME.language`, and `NAME.FUNCTION` for another function of that module."""
    queries: str


LANGUAGES = (
    Language("Python", "py pyi pyw", "python", "python"),
    Language("JavaScript", "js mjs cjs jsx", "javascript", "javascript jsx"),
    Language("TypeScript", "ts mts cts", "typescript.language_typescript", "javascript typescript"),
    Language("TypeScript", "tsx", "typescript.language_tsx", "javascript typescript jsx"),
    Language("Go", "go", "go", "go"),
    Language("Java", "java", "java", "java"),
    Language("Rust", "rs", "rust", "rust"),
    Language("C", "c h", "c", "c"),
)
_BY_EXTENSION = {extension: language for language in LANGUAGES for extension in language.extensions.split()}


def extension_of(path: str) -> str:
    """In lower case and without the dot. A name such as `Makefile` is its own extension."""
    return path.rpartition("/")[2].rpartition(".")[2].lower()


def language_of(path: str) -> Language | None:
    return _BY_EXTENSION.get(extension_of(path))


@cache
def grammar_of(language: Language) -> tree_sitter.Language:
    module, _, function = language.grammar.partition(".")
    return tree_sitter.Language(getattr(import_module(f"tree_sitter_{module}"), function or "language")())


@cache
def query_of(language: Language) -> tree_sitter.Query:
    files = (Path(__file__).with_name("queries") / f"{name}.scm" for name in language.queries.split())
    return tree_sitter.Query(grammar_of(language), "\n".join(file.read_text("utf-8") for file in files))

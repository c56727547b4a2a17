"""The exported variables that carry over from one command to the next."""

import codecs
import os
import re
from collections.abc import Mapping

from msgspec import Struct

Changes = dict[str, str | None]
"""New values by name. None is a variable that was unset."""

# Bash sets these itself, or they would change how the next bash starts.
NEVER_CARRIED = frozenset(["_", "PWD", "SHLVL", "SHELLOPTS", "BASHOPTS", "POSIXLY_CORRECT", "BASH_XTRACEFD", "PS4"])

_DECLARATION = (
    r"""(?ms)^(?:declare -[^aA\s]*|export) (\w+)=(?:"([^"\\]*(?:\\.[^"\\]*)*)"|\$'([^'\\]*(?:\\.[^'\\]*)*)')"""
)
# Names through which a program that only reads can be made to run other code, or to read or write somewhere else.
_STEERING = (
    r"(?i)^(LD_|DYLD_|BASH|GIT|XDG_|SSH|GPG|GNUPG|GH_|PYTHON|PERL|RUBY|NODE_(?!ENV$)|NPM_|CARGO|RUST(?!_LOG$|_BACKTRACE$)"
    r"|GO[A-Z]|JAVA|_JAVA|JDK_|LESS|MAN|AWK|GAWK|GREP|RIPGREP|GLIBC_|MALLOC_|OPENSSL_|PIP_|UV_|PYENV|ASDF|MISE|SIMPLE_BACKUP)"
    r"|^(ENV|IFS|CC|CXX|GZIP|BZIP2?|ZIP|UNZIP|ZIPINFO|MAGIC|TERMINFO|TAPE)$"
    r"|(PATH|HOME|DIRS?|ROOT|PREFIX|SHELL|PAGER|EDITOR|VISUAL|BROWSER|ASKPASS|CONFIG|CONF|RC|FILE|OPTS?|OPTIONS|FLAGS"
    r"|DEFAULTS|COMMAND|CMD|PROGRAM|WRAPPER|IGNORE)$"
)


class State(Struct, frozen=True):
    """Where a command's shell stood when it ended."""

    cwd: str
    exported: dict[str, str]


def read_state(report: bytes) -> State | None:
    """The last complete report of trace.bash: NUL, the folder, NUL, bash's version and its `export -p`, NUL."""
    fields = report.rsplit(b"\0", 3)
    if len(fields) < 4 or fields[3] or not fields[1].startswith(b"/"):
        return None
    version, _, declarations = os.fsdecode(fields[2]).partition("\n")
    if version == "3":  # It prints its own escape before two control characters.
        declarations = re.sub("\x01([\x01\x7f])", r"\1", declarations)
    exported = {}
    for name, quoted, escaped in re.findall(_DECLARATION, declarations):
        if escaped:
            exported[name] = unescape(escaped)
        else:
            exported[name] = re.sub(r'\\([\\"$`])', r"\1", quoted) if "\\" in quoted else quoted
    return State(os.fsdecode(fields[1]), exported)


def unescape(text: str) -> str:
    """Text with C's backslash escapes, in which bash and git quote unusual bytes."""
    return os.fsdecode(re.sub(rb"\\([0-7]{3}|.)", _unescape, os.fsencode(text)))


def _unescape(match: re.Match[bytes]) -> bytes:
    if match[1] == b"E":
        return b"\x1b"
    return codecs.decode(match[0], "unicode_escape").encode("latin-1")


def difference(before: Mapping[str, str], after: Mapping[str, str]) -> Changes:
    """What a command changed. Names that bash cannot hold, such as an exported function's, pass through it unseen."""
    return {
        name: after.get(name)
        for name in before.keys() | after.keys()
        if before.get(name) != after.get(name)
        and name.isascii()
        and name.isidentifier()
        and name not in NEVER_CARRIED
        and not name.startswith(("__tenon_", "_TENON_"))
    }


def applied(environment: Mapping[str, str], *changes: Changes) -> dict[str, str]:
    merged: Changes = dict(environment)
    for change in changes:
        merged |= change
    return {name: value for name, value in merged.items() if value is not None}


def steers_programs(name: str) -> bool:
    return re.search(_STEERING, name) is not None

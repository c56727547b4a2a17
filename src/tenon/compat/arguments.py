"""Filling the placeholders of a skill or a template: `$ARGUMENTS`, `$1`, `$name` and `${CLAUDE_SKILL_DIR}`."""

import re
import shlex

_PLACEHOLDER = (
    r"(?P<escape>\\?)\$(?:ARGUMENTS\[(?P<index>\d{1,2})\]"
    r"|(?P<number>\d{1,2})(?!\w|[.,]\d)"  # `$1.50` and `$1,000` are prices
    r"|\{(?P<braced>[A-Za-z_]\w*)\}|(?P<name>[A-Za-z_]\w*))"
)
_QUOTED = r"'[^']{0,4000}'"
_RUNS_PROGRAM = r"(?:\b(?:[gmn]?awk|perl|sed|jq|ruby|php|node|python3?)|\b(?:ba|z|da)?sh -[a-z]*c)(?= )"
_PROGRAM_CALL = rf"{_RUNS_PROGRAM}(?:(?:\\\n|[^'\n|;`]){{0,100}}(?<![a-z]{{2}}){_QUOTED}){{1,8}}"


class Arguments:
    """What the user or the model gave to one document."""

    def __init__(self, raw: str, body: str, names: list[str], variables: dict[str, str]) -> None:
        """`names` are the document's own names for its arguments, in order."""
        self.used = False
        """Whether any text has asked for an argument."""
        self._raw = raw
        try:
            self._words = shlex.split(raw)
        except ValueError:  # prose, with an apostrophe in it
            self._words = raw.split()
        self._names = names
        self._variables = variables
        # Claude Code counts from $0. Its earlier versions, and other agents, count from $1.
        counts_from_zero = any(
            match["index"] or match["number"] == "0" for match in _placeholders(body) if not match["escape"]
        )
        self._first = 0 if counts_from_zero else 1

    def fill(self, text: str, *, for_shell: bool = False) -> str:
        """It takes one pass, so that an argument is never searched for placeholders itself."""
        pieces = []
        position = 0
        for match in _placeholders(text):
            pieces.append(text[position : match.start()])
            pieces.append(self._replacement(match, for_shell))
            position = match.end()
        pieces.append(text[position:])
        return "".join(pieces)

    def _replacement(self, match: re.Match[str], for_shell: bool) -> str:
        name = match["braced"] or match["name"]
        value = self._by_name(name) if name else self._by_position(match)
        if match["escape"]:
            is_placeholder = value is not None or not name
            return match[0][1:] if is_placeholder else match[0]
        if value is None:
            return match[0]
        if name not in self._variables:
            self.used = True
        if not for_shell:
            return value
        quote = _open_quote(match.string[: match.start()])
        if quote:
            return f"{quote}{shlex.quote(value)}{quote}"
        if name == "ARGUMENTS":
            return shlex.join(self._words)
        return shlex.quote(value)

    def _by_name(self, name: str) -> str | None:
        """None for what is no placeholder, such as `$HOME`."""
        if name == "ARGUMENTS":
            return self._raw
        if name in self._variables:
            return self._variables[name]
        if name not in self._names:
            return None
        index = self._names.index(name)
        if index < len(self._words):
            return self._words[index]
        return ""

    def _by_position(self, match: re.Match[str]) -> str | None:
        """None for `$5` when there is no fifth argument."""
        if match["index"]:
            index = int(match["index"])
        else:
            index = int(match["number"]) - self._first
        if 0 <= index < len(self._words):
            return self._words[index]
        return None


def _placeholders(text: str) -> list[re.Match[str]]:
    """A `$1` in a single-quoted program, as in `awk '{print $1}'`, is that program's own."""
    in_programs: set[int] = set()
    for call in re.finditer(_PROGRAM_CALL, text):
        for quoted in re.finditer(_QUOTED, call[0]):
            if not re.fullmatch(r"'\$\d+'", quoted[0]):
                in_programs.update(range(call.start() + quoted.start(), call.start() + quoted.end()))
    found = re.finditer(_PLACEHOLDER, text)
    return [match for match in found if not (match["number"] and not match["escape"] and match.start() in in_programs)]


def _open_quote(script: str) -> str:
    """The quote inside which a script ends, if any."""
    quote = ""
    escaped = False
    for character in script:
        if not escaped and character in "'\"" and quote in ("", character):
            quote = "" if quote else character
        escaped = not escaped and character == "\\" and quote != "'"
    return quote

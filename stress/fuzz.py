"""Mutated inputs for Tenon's own parsers. Each must answer, or refuse in its usual way, without a crash or a stall."""

import json
import random
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import msgspec

from stress.rig import Broken, Rig, expect
from tenon.compat.documents import read_document
from tenon.core.errors import ModelError, ToolError, UsageError
from tenon.core.messages import Assistant, Text
from tenon.core.model import Request, Usage
from tenon.core.text import fenced, map_text, well_formed
from tenon.features.mentions.syntax import find_mentions
from tenon.features.small_models.merge import Unusable, merge
from tenon.policy import jsonc
from tenon.policy.analysis import analyse
from tenon.policy.rules import parse_rule
from tenon.providers.catalog import open_wire, resolve
from tenon.providers.dialect.fences import fences
from tenon.providers.dialect.rescue import rescue
from tenon.providers.formats.draft import PartialReply
from tenon.providers.framing import JsonLines, ServerSentEvents
from tenon.providers.http import NetworkError
from tenon.providers.settings import ModelConfig, ModelSettings
from tenon.workspace.edits import Edit, apply_edits
from tenon.workspace.textfile import TextFile
from tests.support.mocks import FORMATS
from tests.support.mocks.bedrock import frame
from tests.support.mocks.client import TOOLS
from tests.support.mocks.server import Mock, Say, Seen, sse

CASES, SHORT_CASES = 10_000, 150
STALL_SECONDS = 5
"""Of processor time, for one input. Work that grows in line with the input takes a hundredth of that."""
LONG_RUN = 30_000
ODD = [*"\0\r\n\t \\\"'`*?[]{}()<>@#$!|&;:-~/.,=", "\ufeff", "\u2028", "é", "😀", "\r\n", "```", "---", "9" * 5000]
VALUES: list[Any] = [None, True, 0, -1, 1.5, 1e999, 10**30, "", "x", "\ud83d", [], [None], [[]], {}, {"": {}}]

PYTHON = (
    'import os\n\n\nclass A:\n    def f(self):\n        """Doc."""\n        return 1\n\n\ndef g(x):\n    return x\n'
)
SOURCES = {
    "a.py": PYTHON,
    "a.js": "import fs from 'fs';\nclass A {\n  f() { return 1; }\n}\nexport const g = (x) => `${x}`;\n",
    "a.go": 'package a\n\nimport "fmt"\n\nfunc (a A) F() {\n\tfmt.Println(1)\n}\n',
    "a.rs": "use std::fmt;\nimpl A {\n    fn f(&self) -> u8 { 1 }\n}\n#[test]\nfn g() {}\n",
}
REPLIES = [
    'On it.\n<tool_call>\n{"name": "read", "arguments": {"path": "a"}}\n</tool_call>',
    '[TOOL_CALLS][{"name": "read", "arguments": "{\\"path\\": \\"a\\"}"}]',
    "<function=read>\n<parameter=path>\na\n</parameter>\n</function>",
    '<function_calls><invoke name="read">{"path": "a"}</invoke></function_calls>',
    f"a.py\n```python\n{PYTHON}```\nDone.\n  ~~~\n  x\n",
]
RULES = ["Bash(git * --force 'a b' ~/x:*)", "Read(//etc/**/[a-c]*.env)", "Edit(../a\\ b/*)", "WebFetch(domain:*.a.b)"]
COMMANDS = [
    "cd a && X=1 git -C b log | sed -n '1p' > \"$OUT\" 2>&1; echo $(cat {a,b}/*.txt) `ls` ~/x",
    "for f in *.py; do sudo env -i xargs -I{} sh -c 'rm -r \"$1\"' $'\\x41\\u00e9'; done",
    "cat <<EOF | timeout 5 bash\n${a:-$((1+2))}\nEOF\nfind . -exec grep -e x {} + <(f() { :; })",
]
HEADERS = [
    '---\nname: a\ndescription: >-\n  Use for: "x"\nallowed-tools: Read, Bash(git log:*)\nflag: yes\n---\nBody\n',
    "---\nname: 'a''b'\ndescription: \"a\\n\\u00e9\"\nallowed-tools:\n  - Read\n  - &a [b, {c: *a}]\n...\n",
]
PROMPTS = ['See @a.py:3-9, (@"b c.txt"#L2) `@no` @cmd:"ls \\"x\\"" @cmd:“x” me@example.com\n```\n@no\n```\n@d\\ e.']
SETTINGS = ['{\n  // a\n  "permissions": {"deny": ["Read(//a)", /* b */],},\n}']


def mutated(rng: random.Random, samples: list[str]) -> str:
    text = rng.choice(samples)
    for _ in range(rng.randrange(1, 5)):
        start = rng.randrange(len(text) + 1)
        end, other = start + rng.choice([0, 1, 1, 3, 12]), rng.choice(samples)
        piece = rng.choice(["", rng.choice(ODD), rng.choice(ODD), other[rng.randrange(len(other)) :][:20]])
        if rng.random() < 0.01:  # A model that is stuck repeats itself, and slow patterns show only on long input.
            piece = (unit := text[start:end] or piece or " ") * (LONG_RUN // len(unit))
        text = text[:start] + piece + text[end:]
    return text[: rng.randrange(len(text) + 1)] if rng.random() < 0.1 else text


def _bent(rng: random.Random, value: Any) -> Any:
    """JSON with one value, at any depth, replaced or dropped."""
    if not (isinstance(value, dict | list) and value and rng.random() < 0.85):
        return rng.choice(VALUES)
    key: Any = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    copy: Any = value.copy()
    copy[key] = _bent(rng, copy[key])
    if rng.random() < 0.1:
        del copy[key]
    return copy


Case = Callable[[], object]
"""A partial, so that a failure can show the arguments."""


def _streams(rig: Rig, kind: type[Mock]) -> Callable[[random.Random], Case]:
    mock = kind()
    rig.cleanup.callback(mock.stop)
    mock.requests.append(Seen("", {}, {"stream_options": {"include_usage": True}, "store": False}, b"", 0))
    config = ModelConfig(base_url=mock.url, api_mode=mock.mode)
    model = open_wire(resolve("fuzzed", ModelSettings(models={"fuzzed": config}), rig.home))
    whole = b"".join(mock.stream(Say("Héllo", (("read", {"path": "a"}),) * 2, "Hm.")))
    framing = type(model).framing
    reader = framing()
    events = [*reader.feed(whole), *reader.feed(b"")]

    def encoded(event: Any) -> bytes:
        if framing is JsonLines:
            return json.dumps(event).encode() + b"\n"
        if framing is ServerSentEvents:
            return sse(json.dumps(event))
        return frame(*next(iter(event.items()))) if event and isinstance(event, dict) else b""

    def read(chunks: list[bytes]) -> Assistant | None:
        draft = PartialReply()
        reader, take = framing(), model.reader(draft)
        try:
            for chunk in (*filter(None, chunks), b""):
                model._read_chunk(reader, take, chunk)
            reply = model._reply(draft)
        except (ModelError, NetworkError):
            return None
        for value, shape in ((reply, Assistant), (draft.usage, Usage | None)):  # What is logged must load again.
            msgspec.convert(msgspec.to_builtins(map_text(value, well_formed)), shape)
        model._encode_round([reply], 0)
        return reply

    def check(data: bytes, cut: int) -> None:
        one, two = read([data]), read([data[:cut], data[cut:]])
        expect((one and one.text) == (two and two.text), "the same reply, wherever the stream is cut")

    def make(rng: random.Random) -> Case:
        changed, at = events.copy(), rng.randrange(len(events))
        changed[at : at + 1] = rng.choice([[], [events[at]] * 2, *([_bent(rng, events[at])] for _ in range(8))])
        data = b"".join(map(encoded, changed))
        if rng.random() < 0.2:
            data = mutated(rng, [data.decode("latin-1")]).encode("latin-1", "replace")
        return partial(check, data, rng.randrange(len(data) + 1))

    expect(read([whole]), f"the unchanged {mock.mode} stream is read")
    return make


def _reply(text: str) -> None:
    rescue(Assistant([Text(text)]), Request("", (), TOOLS))
    for block in fences(text):
        [again] = fences(fenced(block.code))
        expect(again.code.split() == block.code.split(), "code comes out of a fence as it went in")


def _answer(path: str, code: str, whole: bool) -> None:
    with suppress(Unusable):
        merge(path, SOURCES[path], code, whole=whole)


def _rule(text: str) -> None:
    with suppress(UsageError):
        rule = parse_rule("deny", text, "", "/base")
        rule.covers_text("git push --force a b"), rule.covers_shuffled(["git", "-f"]), rule.covers_host("c.a.b")
        if rule.tool in ("read", "edit"):
            rule.covers_path("/etc/a/b/c/d/e/a.env", "/base")


def _header(rig: Rig, text: str) -> None:
    (path := rig.folder / "SKILL.md").write_text(text)
    with suppress(UsageError):
        document = read_document(path)
        document.text("name"), document.text("description"), document.words("allowed-tools")
        document.flag("flag", False)


def _settings(rig: Rig, text: str) -> None:
    (path := rig.folder / "settings.json").write_text(text)
    with suppress(UsageError):
        jsonc.read(path, dict[str, Any])


def _edit(old: str, new: str) -> None:
    with suppress(ToolError):
        apply_edits(TextFile(PYTHON.encode(), "utf-8"), [Edit(old, new)])


@contextmanager
def _watched() -> Iterator[None]:
    def stall(*_: object) -> None:
        raise Broken(f"it stalled for {STALL_SECONDS} s")

    signal.signal(signal.SIGVTALRM, stall)
    signal.setitimer(signal.ITIMER_VIRTUAL, STALL_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def run(rig: Rig, rng: random.Random, short: bool) -> Iterator[str]:
    targets: dict[str, Callable[[random.Random], Case]] = {
        **{f"{kind.mode} streams": _streams(rig, kind) for kind in FORMATS},
        "replies in the text dialect": lambda r: partial(_reply, mutated(r, REPLIES)),
        "code to merge": lambda r: partial(
            _answer, path := r.choice(list(SOURCES)), mutated(r, [SOURCES[path]]), r.random() < 0.5
        ),
        "edits": lambda r: partial(_edit, mutated(r, ["def g(x):\n  return x", "    return 1"]), mutated(r, [PYTHON])),
        "permission rules": lambda r: partial(_rule, mutated(r, RULES)),
        "shell commands": lambda r: partial(analyse, mutated(r, COMMANDS), str(rig.project)),
        "front matter": lambda r: partial(_header, rig, mutated(r, HEADERS)),
        "JSON settings": lambda r: partial(_settings, rig, mutated(r, SETTINGS)),
        "mentions": lambda r: partial(lambda text: list(find_mentions(text)), mutated(r, PROMPTS)),
    }
    cases, failed = SHORT_CASES if short else CASES, False
    for name, make in targets.items():
        failures: dict[str, str] = {}
        for _ in range(cases):
            case = make(rng)
            try:
                with _watched():
                    case()
            except Exception as error:
                failures.setdefault(f"{type(error).__name__}: {error}"[:120], _brief(case))
                if isinstance(error, Broken):
                    break
        yield f"{name}: {cases:,} inputs, {len(failures)} kinds of failure"
        yield from (f"  {error}, on {case}" for error, case in failures.items())
        failed |= bool(failures)
    expect(not failed, "no parser crashes or stalls")


def _brief(case: Any) -> str:
    return re.sub(r"(.{1,40}?)\1{20,}", r"‹\1›×many", repr(case.args))[:3000]

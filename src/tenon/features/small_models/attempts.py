"""What the model is shown for each attempt at a change, and how its answer becomes new text for files.

The wording decides more than anything after it. A placeholder body gets copied, so a stub is shown without one;
wrong code gets copied too, so repair alternates with starting again from the signature, at a rising temperature.
"""

import inspect
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from tenon.core.messages import Assistant
from tenon.core.text import fenced
from tenon.features.small_models import request
from tenon.features.small_models.examples import by_its_name, examples
from tenon.features.small_models.job import Assignment, Fault, Suspect, Try
from tenon.features.small_models.merge import Unchanged, Unusable, merge, realigned, restore, without
from tenon.features.small_models.prompting import MAX_CONTEXT_CHARS, attached, paragraphs, render, tail, titled
from tenon.features.small_models.suspects import Gap
from tenon.features.small_models.syntax import (
    Definition,
    Outline,
    language_of,
    outline,
    same_code,
    statements_around,
    words,
)
from tenon.providers.dialect.fences import CodeBlock
from tenon.workspace.indentation import indent_of
from tenon.workspace.linediff import split_lines

MAX_REWRITE_LINES = 30
"""A longer function is only ever repaired: written again, it would lose behaviour that no test shows."""
MAX_ASKED_LINES = 10
"""Of such a function, when the failure points at one of its lines."""
FUNCTION_REPLY_CHARS = 2000
"""A reply may be this much longer than twice the code that it replaces. Past that the model is repeating itself."""
TEMPERATURES = (0.0, 0.5, 0.8, 1.0)
"""For the first, second, third and later uses of one wording."""


class Attempt(ABC):
    record: Try
    prompt: str
    temperature: float
    max_chars: int
    one_block = True
    """The first usable block is the whole answer."""
    shows_old_code = True
    """If not, code that repeats an earlier version is the answer, and no quotation on the way to it."""
    follows_conversation = False
    """The model is shown the earlier turns."""

    def is_answered_by(self, reply: Assistant) -> bool:
        """Whether a reply that gives no edit is an answer all the same."""
        return False

    @abstractmethod
    def apply(self, blocks: Sequence[CodeBlock]) -> dict[str, str]:
        """The new text of each file that changes, or `Unusable`."""


class FunctionAttempt(Attempt):
    """The next thing to try for a fault: its least tried function, in the next wording."""

    def __init__(self, job: Assignment, fault: Fault) -> None:
        self._job = job
        self._target = target = _least_tried(job, fault)
        used = [entry.wording for entry in job.tries if entry[:2] == target.id]
        wording = self._wording(used)
        self.record = Try(*target.id, wording)
        self.temperature = TEMPERATURES[min(used.count(wording) + (wording == "afresh"), len(TEMPERATURES) - 1)]
        self.max_chars = FUNCTION_REPLY_CHARS + 2 * len(target.definition.text)
        self.shows_old_code = wording == "fix"
        self._shown = self._helpers()
        language = language_of(target.path)
        name = target.definition.name
        if fault.check:
            checks = by_its_name(job, name, fault.check).split("\n")
        else:
            checks = []
        outside = [other for other in self._shown if not self._is_sibling(other)]
        above = [other for other in outside if wording == "bare" and other.path == target.path]  # as in the file
        first = job.first_version(target)
        if wording == "afresh":  # A docstring that stands in the code is copied, which takes longer than the body.
            signature = _signature(replace(first, doc=""))
        else:
            signature = _signature(first)
        self.prompt = render(
            wording,
            task=job.task,
            name=name,
            description=_description(first),
            context=paragraphs(
                attached(job),
                titled("It can use this code:", _texts(o for o in outside if o not in above), language),
            ),
            stub=fenced(self._in_place(signature, above), language),
            code=fenced(self._in_place(_as_shown(target.definition)), language),
            examples=titled("It must pass these tests:", examples(job, name) or checks, language),
            failure=paragraphs(titled("This test fails:", checks, language), fault.error or tail(job.failure)),
        )

    def _wording(self, used: list[str]) -> str:
        current = self._target.definition
        first = self._job.first_version(self._target)
        if first.stub:
            order = ["complete", "afresh", "fix"]
            if (first.doc or first.comment) and "bare" not in used:  # Its answers are the longest.
                order.insert(1, "bare")
        elif first.length <= MAX_REWRITE_LINES:
            order = ["fix", "complete", "afresh"]
        else:
            order = ["fix"]
        usable = [wording for wording in order if wording != "fix" or (self._job.failure and not current.stub)]
        return min(usable, key=used.count)

    def _helpers(self) -> list[Suspect]:
        """The definitions that the function or the task refers to, and its class's constructor, while they fit."""
        job = self._job
        target = self._target
        first = job.first_version(target)
        wanted = {*words(first.comment + first.text), *request.names_in(job.task)}
        chosen = []
        room = MAX_CONTEXT_CHARS
        for path in sorted(filter(job.may_edit, job.files), key=lambda path: path != target.path):
            if first.stub:
                imported = set(words("\n".join(job.outline(target.path).imports)))
            else:
                imported = set()
            for other in job.outline(path).definitions:
                beside = path == target.path and other.owner == first.owner
                is_constructor = other.name in ("__init__", "constructor", "new", first.owner)
                sets_up = beside and (is_constructor or (first.stub and other.kind == "value"))
                is_in_reach = beside or not other.owner or other.owner in wanted | imported
                refers = (other.name in wanted | imported and is_in_reach) or (sets_up and (first.owner or first.stub))
                skip = other.stub or other.kind == "container" or "exports" in other.name
                if refers and not skip and (path, other.key) != target.id and len(other.text) <= room:
                    chosen.append(Suspect(path, other))
                    room -= len(other.text)
        return chosen

    def _is_sibling(self, other: Suspect) -> bool:
        owner = self._target.definition.owner
        return bool(owner) and (other.path, other.definition.owner) == (self._target.path, owner)

    def _in_place(self, code: str, above: Sequence[Suspect] = ()) -> str:
        """`code` below the file's imports and `above`, and inside its class."""
        known = self._job.outline(self._target.path)
        owner = self._target.definition.owner
        code = "\n".join([*(other.definition.text for other in self._shown if self._is_sibling(other)), code])
        container = next((d for d in known.definitions if d.kind == "container" and d.name == owner), None)
        if container:
            if container.head.endswith(":"):
                code = f"{container.head}\n{code}"
            else:
                code = f"{container.head}{{\n{code}}}"
        code = "\n\n".join([*_texts(above), code])
        imports = "\n".join(known.imports)
        return paragraphs(imports if len(imports) <= MAX_CONTEXT_CHARS // 4 else "", code)

    def apply(self, blocks: Sequence[CodeBlock]) -> dict[str, str]:
        job = self._job
        path, key = self._target.id
        language = language_of(path)
        name = self._target.definition.name
        codes = [realigned(block.code, language) for block in blocks]
        code = next((code for code in reversed(codes) if _defines(code, name, language)), None)
        if not code:
            raise Unusable(f"it has no code for {name}")
        texts = _without_failed_guesses(job, self._target)
        code, repairs = self._repairs_elsewhere(code, texts)
        seen = {key, *(other.definition.key for other in self._shown if other.path == path)}
        unseen = {function.key for function in job.outline(path).functions} - seen
        texts[path] = merge(path, texts.get(path, job.files[path]), code, whole=False, unseen=unseen, keep_docs=True)
        new = outline(texts[path], language)
        function = new.find(key)
        if not function or function.stub:
            raise Unusable(f"it leaves {name} empty")
        if not repairs and any(_same_program(new, outline(old, language)) for old in job.versions[path]):
            raise Unchanged
        return texts | repairs

    def _repairs_elsewhere(self, code: str, texts: dict[str, str]) -> tuple[str, dict[str, str]]:
        """Takes the helpers of other files out of `code`, where they would hide the imported ones.

        A model that was asked for a fix may have found the bug in one of them, which then goes to its own file.
        """
        path = self._target.path
        repairs = dict[str, str]()
        homes = {other.definition.key: other.path for other in self._shown if other.path != path}
        for helper in reversed(outline(code, language_of(path)).functions):
            home = homes.get(helper.key)
            if home and not self._job.outline(path).find(helper.key):
                code = without(code, helper)
                if self.record.wording == "fix":
                    old = repairs.get(home) or texts.get(home, self._job.files[home])
                    language = language_of(home)
                    new = merge(home, old, helper.text, whole=False, keep_docs=True)
                    if not _same_program(outline(new, language), outline(old, language)):
                        repairs[home] = new
        return code, repairs


class LinesAttempt(Attempt):
    """A few lines of a long function. Asked for all of it, a small model is slow, and slips while it copies."""

    def __init__(self, job: Assignment, fault: Fault, target: Suspect, rows: range) -> None:
        self._job = job
        self._whole = FunctionAttempt(job, fault)
        self._target = target
        self._rows = rows
        self._old = "".join(split_lines(job.files[target.path])[rows.start : rows.stop])
        self.record = Try(*target.id, "lines")
        self.temperature = TEMPERATURES[0]
        self.max_chars = self._whole.max_chars
        language = language_of(target.path)
        self.prompt = render(
            "lines",
            task=job.task,
            name=target.definition.name,
            code=fenced(textwrap.dedent(_as_shown(target.definition)), language),
            failure=paragraphs(titled("This test fails:", [fault.check], language), fault.error or tail(job.failure)),
            lines=fenced(textwrap.dedent(self._old), language),
        )

    @classmethod
    def if_long(cls, job: Assignment, fault: Fault) -> "LinesAttempt | None":
        target = _least_tried(job, fault)
        if target.row is None or target.definition.length <= MAX_REWRITE_LINES or job.was_tried(target):
            return None
        rows = statements_around(job.files[target.path], language_of(target.path), target.row, MAX_ASKED_LINES)
        return cls(job, fault, target, rows) if rows else None

    def apply(self, blocks: Sequence[CodeBlock]) -> dict[str, str]:
        path = self._target.path
        language = language_of(path)
        if not blocks or _defines(blocks[-1].code, self._target.definition.name, language):
            return self._whole.apply(blocks)
        if same_code(blocks[-1].code, self._old):
            raise Unchanged
        margin = indent_of(self._old)
        lines = split_lines(self._job.files[path])
        lines[self._rows.start : self._rows.stop] = [textwrap.indent(textwrap.dedent(blocks[-1].code), margin)]
        text = "".join(lines)
        if outline(text, language).broken:
            raise Unusable("its code does not fit into the file")
        return _without_failed_guesses(self._job, self._target, {path: text})


class GapAttempt(Attempt):
    """A function that is not there yet."""

    def __init__(self, job: Assignment, gap: Gap) -> None:
        self._job = job
        self._gap = gap
        self.record = Try(gap.path, ".".join(filter(None, [gap.owner, gap.name])), "add")
        self.temperature = TEMPERATURES[min(job.tries.count(self.record), len(TEMPERATURES) - 1)]
        self.max_chars = FUNCTION_REPLY_CHARS
        language = language_of(gap.path)
        members = [each for each in job.outline(gap.path).functions if gap.owner and each.owner == gap.owner]
        self.prompt = render(
            "add",
            task=job.task,
            name=gap.name,
            context=titled(f"`{gap.owner}` has this already:", [each.text for each in members[:1]], language),
            check=fenced("\n".join(examples(job, gap.name)) or gap.check, language),
            what=f"the method `{gap.name}` of `{gap.owner}`" if gap.owner else f"the function `{gap.name}`",
            path=gap.path,
        )

    def apply(self, blocks: Sequence[CodeBlock]) -> dict[str, str]:
        name, path, _, _ = self._gap
        code = next((block.code for block in blocks if _defines(block.code, name, language_of(path))), None)
        if not code:
            raise Unusable(f"it has no code for {name}")
        others = {function.key for function in self._job.outline(path).functions}
        return {path: merge(path, self._job.files[path], code, whole=False, unseen=others)}


def _least_tried(job: Assignment, fault: Fault) -> Suspect:
    """As it stands in its file now."""
    target = min(fault.chain, key=lambda each: sum(entry[:2] == each.id for entry in job.tries))
    same_name = [each for each in job.outline(target.path).functions if each.key == target.definition.key]
    nearest = min(same_name, key=lambda each: abs(each.first - target.definition.first), default=target.definition)
    if target.row is None:
        return target._replace(definition=nearest)
    return Suspect(target.path, nearest, target.row + nearest.first - target.definition.first)


def _without_failed_guesses(job: Assignment, target: Suspect, texts: dict[str, str] | None = None) -> dict[str, str]:
    """`texts`, in which the other functions that were changed to no avail go back to what the user wrote."""
    texts = dict(texts or {})
    for path, key in {entry[:2] for entry in job.tries if entry.key} - job.mended - {target.id}:
        text = texts.get(path, job.files[path])
        first = job.original(path).find(key)
        current = outline(text, language_of(path)).find(key)
        if first and current and current.text != first.text and not first.stub:
            texts[path] = restore(text, current, first)
    return texts


def _as_shown(function: Definition) -> str:
    """A long docstring is left out, since the model would spend its time copying it. Merging keeps it."""
    if function.has_long_doc:
        return function.comment + function.head + function.body
    return function.comment + function.text


def _defines(code: str, name: str, language: str) -> bool:
    code = textwrap.dedent(code)
    return any(d.name == name for text in (code, f"class _ {{\n{code}}}") for d in outline(text, language).functions)


def _same_program(new: Outline, old: Outline) -> bool:
    """Docstrings and blank lines aside."""
    before, after = ("".join(d.head + d.body for d in side.definitions if d.kind != "container") for side in (old, new))
    return set(new.imports) <= set(old.imports) and same_code(after, before)


def _description(definition: Definition) -> str:
    """Its docstring, without the quotes."""
    quoted = re.fullmatch(r"""(?s)[a-zA-Z]*("{3}|'{3}|"|')(.*)\1""", definition.doc.strip())
    return inspect.cleandoc(quoted[2] if quoted else definition.doc)


def _signature(definition: Definition) -> str:
    """The function without its body. Comments in a stub's body stay, since they say what it should do."""
    notes = re.findall(r"\n[ \t]*(?:#|//) .*", definition.body) if definition.stub else []
    start = definition.comment + definition.head + definition.doc
    hints = "".join(note for note in notes if not re.fullmatch(r"\W*todo\W*(implement\w*( \w+)?\W*)?", note, re.I))
    if definition.head.endswith(":"):
        return f"{start}{hints}\n"
    margin = definition.head[: len(definition.head) - len(definition.head.lstrip())]
    return f"{start}{{{hints}\n{margin}}}\n"


def _texts(helpers: Iterable[Suspect]) -> list[str]:
    return [textwrap.dedent(helper.definition.text) for helper in helpers]

"""An attempt at a change that is about no one function."""

import re
import textwrap
from collections.abc import Sequence

from tenon.core.messages import Assistant
from tenon.core.text import fenced
from tenon.features.small_models import request, suspects
from tenon.features.small_models.attempts import TEMPERATURES, Attempt
from tenon.features.small_models.examples import MAX_EXAMPLES, examples
from tenon.features.small_models.job import Assignment, Suspect, Try
from tenon.features.small_models.merge import Unchanged, Unusable, merge, realigned
from tenon.features.small_models.prompting import attached, paragraphs, render, tail, titled
from tenon.features.small_models.syntax import LANGUAGES, language_of, outline, same_code
from tenon.providers.dialect.fences import CodeBlock, fences

FILE_REPLY_CHARS = 12_000
"""A reply may be this much longer than twice the code that it replaces."""


class FileAttempt(Attempt):
    """Any other change: the model sees the files, or the named parts of those that are too long."""

    follows_conversation = True

    def __init__(self, job: Assignment, room: int) -> None:
        self._job = job
        self.record = Try("", "", "edit")
        self.temperature = TEMPERATURES[min(job.tries.count(self.record), len(TEMPERATURES) - 1)]
        named = suspects.named(job)
        self._new = [path for path in job.new_files if path not in job.versions]
        chosen = [*job.named_files, *(target.path for target in named), *job.changed]
        self._paths = [path for path in dict.fromkeys(chosen) if job.may_edit(path)]
        if job.failure or not (self._paths or self._new):
            self._paths = list(dict.fromkeys([*self._paths, *filter(job.may_edit, job.files)]))
        self._unseen: dict[str, set[str]] = {}
        shown = self._code_to_show(named, room)
        targets = [*self._paths, *self._new]
        self.one_block = len(targets) == 1
        self.max_chars = FILE_REPLY_CHARS + 2 * sum(map(len, shown))
        names = [target.definition.name for target in named] or request.names_in(job.task)
        checks = [line for name in names for line in examples(job, name)][:MAX_EXAMPLES]
        self.prompt = render(
            "edit",
            context=attached(job),
            code=paragraphs(*shown),
            failure=f"The check fails:\n{fenced(tail(job.failure))}" if job.failure else "",
            task=job.task,
            examples=titled("It must pass these tests:", checks, language_of("".join(targets[:1]))),
            wanted=self._wanted(targets),
        )

    def is_answered_by(self, reply: Assistant) -> bool:
        """Prose may be the right answer to a request that only sounded like an order."""
        return not self._job.failure and not ((self._paths or self._new) and fences(reply.text))

    def _code_to_show(self, named: Sequence[Suspect], room: int) -> list[str]:
        """Each file whole if there is room, and otherwise its functions that the task names."""
        job = self._job
        shown = []
        for path in self._paths:
            text = job.files[path]
            if len(text) > room:
                parts = [target.definition for target in named if target.path == path]
                text = paragraphs(*(textwrap.dedent(part.comment + part.text) for part in parts))
                self._unseen[path] = {f.key for f in job.outline(path).functions} - {part.key for part in parts}
            if len(text) > room or (path in self._unseen and not text):
                if path in job.named_files:
                    raise Unusable(f"{path} is too long for this model. Name the function to change")
                continue
            room -= len(text)
            shown.append(f"{path}\n{fenced(text, language_of(path))}")
        return shown

    def _wanted(self, targets: list[str]) -> str:
        if not targets:
            return ""
        if len(targets) > 1:
            return "Reply with each new or changed file in a code block, with its path on the line before."
        if (
            targets[0] in self._paths
            and self._job.outline(targets[0]).functions
            and not request.removable(self._job.task)
        ):
            return "Reply with the new or changed code in one code block."
        return f"Reply with the whole of {targets[0]} in one code block."

    def apply(self, blocks: Sequence[CodeBlock]) -> dict[str, str]:
        job = self._job
        texts = dict[str, str]()
        problem = Unusable("it names no file for its code")
        for block in blocks:
            path = self._path_for(block)
            if path is None:
                continue
            try:
                if not job.may_edit(path):
                    raise Unusable(f"it changes the test {path}")
                old = texts.get(path, job.files.get(path, ""))
                unseen = self._unseen.get(path)
                code = re.sub(rf"\A\W*(?i:file(name)?: *)?{re.escape(path)}\W*?\n", "", block.code)
                code = realigned(code, language_of(path))
                whole = unseen is None and path not in texts
                new = merge(path, old, code, whole=whole, unseen=unseen or (), removable=request.removable(job.task))
                if same_code(new, old):
                    raise Unchanged
                texts[path] = new
            except Unusable as error:
                problem = error
        if not texts:
            raise problem
        return texts

    def _path_for(self, block: CodeBlock) -> str | None:
        """The file that a block is labelled with, else the one file that it can be meant for."""
        known = [*self._job.versions, *self._new]
        tag = "".join(re.findall(r"^\w+", block.info)).lower()
        tag = LANGUAGES.get(tag, {"shell": "bash", "markdown": "md", "text": "txt", "c++": "cpp"}.get(tag, tag))
        first_line = block.code.partition("\n")[0]
        labels = [
            block.info.replace(":", " "),
            first_line if re.fullmatch(r"\W+(\w+: )?\S+\W*", first_line) else "",
            block.heading,
        ]
        for label in labels:
            mentions = request.paths_in(label)
            if len(mentions) == 1 and (label == labels[0] or _fits(tag, mentions[0])):
                matches = [path for path in known if request.same_file(mentions[0], path)]
                if matches:
                    return matches[0]
                if len(label.split()) <= 3 and not mentions[0].startswith("/"):
                    return mentions[0]
        return self._only_file_for(block, tag)

    def _only_file_for(self, block: CodeBlock, tag: str) -> str | None:
        fitting = [path for path in [*self._paths, *self._new] if _fits(tag, path)]
        names = {d.name for path in fitting[:1] for d in outline(block.code, language_of(path)).functions}
        defining = [p for p in fitting if p in self._paths and names & {d.name for d in self._job.outline(p).functions}]
        choices = defining or [path for path in fitting if path in self._new] or fitting
        return choices[0] if len(choices) == 1 else None


def _fits(tag: str, path: str) -> bool:
    """Whether a block with this language tag can be the content of `path`, and not a command or its output."""
    if request.is_code(path):
        return tag in ("", language_of(path)) or (tag, language_of(path)) in (
            ("python3", "python"),
            ("typescript", "tsx"),
        )
    return tag not in (*LANGUAGES.values(), "console", "diff")

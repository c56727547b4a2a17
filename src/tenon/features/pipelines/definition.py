"""A pipeline's file. All of it is checked when it is read, so a slip in the last stage costs no request."""

import os
import re
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from tenon.compat.folders import document_folders
from tenon.config.file import ConfigFile
from tenon.config.settings import Config
from tenon.core.errors import UsageError
from tenon.core.text import did_you_mean, one_line
from tenon.features.pipelines.shapes import Shape, ShapeError, check_shape, shape_at
from tenon.features.pipelines.templates import NAME, places

MAX_STAGES = 32
MAX_REPAIRS = 10
BUILT_IN = Path(__file__).parent
_GIVEN = ("input", "verify", "roles")


class Stage(Struct, frozen=True, forbid_unknown_fields=True):
    """An agent's work or, with `run`, a check. A check's `prompt` is for repairing what it finds."""

    prompt: str = ""
    agent: str = "general"
    model: str = ""
    each: str | list[str] = ""
    spread: bool = False
    """With no `[roles]` set, its items take the connected models in turn."""
    result: dict[str, Any] = {}
    run: str | list[str] = ""
    repairs: Annotated[int, Meta(ge=0, le=MAX_REPAIRS)] = 3
    optional: bool = False
    """A check that has no command is then skipped."""

    @property
    def commands(self) -> list[str]:
        """The first that is not empty, once it is filled in, is the one that runs."""
        if isinstance(self.run, list):
            return self.run
        return [self.run] if self.run else []


class Pipeline(Struct, frozen=True, forbid_unknown_fields=True):
    stages: dict[str, Stage] = {}
    description: str = ""
    input: str | None = None
    """What `{input}` is when the user gives none. Without this, they must."""
    options: dict[str, str] = {}
    """Defaults for `--NAME VALUE`."""
    read_only: bool = False
    report: str = ""


def files(config: Config) -> dict[str, Path]:
    """By name: a trusted project's, the user's, then the built-in ones. The first of a name counts."""
    found: dict[str, Path] = {}
    for folder in (*(each.path for each in document_folders(config, "pipelines")), BUILT_IN):
        for path in map(folder.joinpath, sorted(os.listdir(folder))):
            if path.suffix.lower() == ".toml" and not path.name.startswith("."):
                found.setdefault(path.stem.lower(), path)
    return found


def find(config: Config, name: str) -> Pipeline:
    path = (known := files(config)).get(name)
    if path:
        return load(path)
    if any((path / "pipelines").is_dir() for path in config.waiting_for_trust()):
        hint = " This project's pipelines are loaded only after `tenon trust`."
    else:
        hint = did_you_mean(name, list(known))
    raise UsageError(f"there is no pipeline {one_line(name)!r}.{hint} The pipelines: {', '.join(known)}")


def load(path: Path) -> Pipeline:
    file = ConfigFile(path)
    pipeline = file.read(Pipeline)
    known: dict[str, Shape] = dict.fromkeys(_GIVEN, "text")
    keys: tuple[str, ...] = ("stages",)
    try:
        if not 0 < len(pipeline.stages) <= MAX_STAGES:
            raise ShapeError(f"a pipeline has 1 to {MAX_STAGES} tables named [stages.NAME]")
        for name in pipeline.options:
            keys = "options", name
            known[_free(name, known)] = "text"
        for name, stage in pipeline.stages.items():
            keys = "stages", name
            known[_free(name, known)] = _check_stage(stage, known)
            if pipeline.read_only and stage.run:
                raise ShapeError("a read-only pipeline runs no commands; remove `run` or `read_only`")
        keys = ("report",)
        _check_places(pipeline.report, known)
    except ShapeError as error:
        raise UsageError(f"{path}:{file.line_of(keys)}: {'.'.join(keys)}: {error}") from None
    return pipeline


def _free(name: str, known: dict[str, Shape]) -> str:
    if not re.fullmatch(NAME, name):
        raise ShapeError("write a name in lower-case letters, digits, - and _")
    if name in known or name == "item":
        raise ShapeError(f"{{{name}}} already means something else; choose another name")
    return name


def _check_stage(stage: Stage, known: dict[str, Shape]) -> Shape:
    """Returns the shape of what it hands on."""
    if stage.run and (stage.each or stage.result):
        raise ShapeError("a stage with `run` hands on its output, and takes neither `each` nor `result`")
    if not (stage.run or stage.prompt.strip()):
        raise ShapeError("a stage needs a `prompt`, or a command to `run`")
    check_shape(stage.result)
    if stage.each:
        if isinstance(stage.each, list):
            items = ["text"]
        else:
            items = shape_at(known, stage.each.split("."))
        if not isinstance(items, list):
            raise ShapeError(f"`each` must name a list in an earlier result, and {stage.each} is not one")
        known = {**known, "item": items[0]}
    for template in (stage.prompt, *stage.commands):
        _check_places(template, known)
    if stage.each:
        return [stage.result or "text"]
    return stage.result or "text"


def _check_places(template: str, known: dict[str, Shape]) -> None:
    for path in places(template):
        try:
            shape_at(known, path)
        except ShapeError as error:
            raise ShapeError(f"{{{'.'.join(path)}}}: {error} For the braces themselves, double them.") from None

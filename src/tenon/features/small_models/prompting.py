"""The pieces from which a prompt is put together. The wordings are in prompts/."""

from collections.abc import Iterable
from pathlib import Path
from string import Template

from tenon.core.text import clip, fenced
from tenon.features.small_models.job import Assignment

MAX_CONTEXT_CHARS = 1500
MAX_FAILURE_CHARS = 1200


def attached(job: Assignment) -> str:
    return paragraphs(
        *(clip(item.render(), 2 * MAX_CONTEXT_CHARS) for item in job.attachments if item.path not in job.versions)
    )


def tail(output: str) -> str:
    return clip(output.strip(), MAX_FAILURE_CHARS)


def titled(title: str, lines: Iterable[str], language: str) -> str:
    code = "\n".join(lines)
    if code:
        return f"{title}\n{fenced(code, language)}"
    return ""


def paragraphs(*texts: str) -> str:
    return "\n\n".join(text.strip("\n") for text in texts if text)


def render(wording: str, **values: str) -> str:
    template = Path(__file__).with_name("prompts").joinpath(f"{wording}.md").read_text("utf-8")
    return paragraphs(*(Template(paragraph).substitute(values) for paragraph in template.strip().split("\n\n")))

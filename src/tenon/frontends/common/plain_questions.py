"""A question as plain lines, and a typed line as its answer, for frontends that draw no menu."""

from tenon.core.details import as_text
from tenon.core.events import Answer, Question

ASK_AGAIN = "Answer with the number of a choice."


def wording(question: Question) -> str:
    lines = [*map(as_text, question.details), question.text]
    lines += (f"  {number}. {choice.label}" for number, choice in enumerate(question.choices, 1))
    if question.default and question.kind != "secret":
        lines.append(f"Enter keeps: {question.default}")
    return "\n".join(lines)


def read_answer(question: Question, line: str) -> Answer | None:
    """A choice is given by number or by id, and words after it are its reason. None means: ask again."""
    line = line.strip() or question.default
    if not question.choices:
        return Answer(text=line)
    by_word = {choice.id.lower(): choice.id for choice in question.choices}
    by_word |= {str(number): choice.id for number, choice in enumerate(question.choices, 1)}
    if question.kind == "approval":
        word, _, reason = line.partition(" ")
        choice = (by_word | {"": "once", "y": "once", "yes": "once", "n": "no"}).get(word.lower().rstrip(","))
        if choice:
            return Answer(choice, reason.strip())
        return None
    if line.lower() in by_word:
        return Answer(by_word[line.lower()])
    if question.other and line:
        return Answer(text=line)
    return None

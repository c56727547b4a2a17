"""A subcommand's questions, asked on the terminal that it runs in."""

import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.output import create_output

from tenon.core.events import Answer, Question
from tenon.core.text import printable
from tenon.engine import Session
from tenon.frontends.common.plain_questions import ASK_AGAIN, read_answer, wording


async def ask(session: Session, question: Question) -> None:
    print(printable(wording(question)), file=sys.stderr)
    reader: PromptSession[str] = PromptSession("> ", output=create_output(sys.stderr))
    editing = question.kind == "edit"
    answer = None
    while answer is None:
        try:
            line = await reader.prompt_async(
                is_password=question.kind == "secret", default=question.default if editing else "", handle_sigint=False
            )
        except KeyboardInterrupt:
            session.interrupt()
            return
        except EOFError:
            answer = Answer()
        else:
            answer = read_answer(question, line)
            if answer is None:
                print(ASK_AGAIN, file=sys.stderr)
    session.answer(question.id, answer)

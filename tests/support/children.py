"""Scripting several agents at once, whose requests arrive in any order."""

import threading

from tests.support.scripted import content_of


def by_prompt(scripts, *, together=0):
    """For `model.otherwise`: each conversation takes the steps under the first key that its user messages hold.

    With `together`, no first step is given until that many conversations wait for theirs: they run at once.
    """
    barrier = threading.Barrier(together or 1, timeout=30)

    def answer(request):
        messages = request["messages"]
        said = "\n".join(content_of(message) for message in messages if message["role"] == "user")
        steps = next((steps for key, steps in scripts.items() if key in said), ())
        taken = sum(message["role"] == "assistant" for message in messages)
        if not taken:
            barrier.wait()
        step = steps[taken] if taken < len(steps) else "Done."
        return step(request) if callable(step) else step

    return answer


def copies(project):
    return list(project.home.glob("copies/*"))

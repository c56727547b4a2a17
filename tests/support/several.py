"""Several priced models, all served by the scripted one."""

import os

from tests.support.scripted import content_of

FROM_CONFIG = {"model": None, "base_url": None}


def connect(project, more="", *, first="", **prices):
    """The first model is the default. The dummy key goes, or its provider would count as connected too."""
    os.environ.pop("OPENAI_API_KEY", None)
    tables = (
        f'[models.{name}]\nbase_url = "{project.model.url}"\ninput_price = {price / 5}\noutput_price = {price}\n'
        f"cache_read_price = {price / 50}\n"
        for name, price in prices.items()
    )
    project.config(f'model = "{next(iter(prices))}"\n{first}\n' + "".join(tables) + more)


def asked(request):
    """What the user, or Tenon in the user's place, said in a request."""
    return "\n".join(content_of(message) for message in request["messages"] if message["role"] == "user")


def steps_done(request):
    return sum(message["role"] == "assistant" for message in request["messages"])

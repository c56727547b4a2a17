"""`/deploy`: the project's own deploy command, then its health check."""

from tenon.runtime.commands import lazy
from tenon.runtime.extension import Extension
from tenon.runtime.facts import FactSettings


def setup(api: Extension) -> None:
    api.settings(FactSettings)
    api.command(
        "deploy",
        "Run the project's deploy command, then its health check",
        lazy(f"{__name__}.run:deploy"),
        usage="[TARGET]",
        complete=lambda session: session.config.read(FactSettings).deploy,
    )

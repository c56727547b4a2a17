"""The adapter: it installs a wheel of Tenon in the task's container, runs one turn, and reports what that used."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent, with_prompt_template
from harbor.agents.options import Cli, InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from pydantic import Field, FilePath

from tenon.providers.presets import PRESETS

FOLDER = "/installed-agent/tenon"
EVENTS = "tenon.jsonl"

# Tenon gets a Python of its own, and nothing goes on the task's PATH.
INSTALL = """
set -eu
cd {folder}
command -v uv >/dev/null || curl -LsSf https://astral.sh/uv/install.sh | env UV_UNMANAGED_INSTALL={folder}/uv sh
export PATH="$PATH:{folder}/uv" UV_PYTHON_INSTALL_DIR={folder}/python
uv venv --quiet --clear --no-project --python '>=3.11' venv
uv pip install --quiet --python venv/bin/python {package}
"""

# Piped input is plain text, so a task that starts with `/` or holds an `@` reaches the model as it was written.
# Exit 3, 4 and 5 are a turn's ordinary ends, which the task's own tests judge.
RUN = """
export TENON_HOME={folder}/home
rm -f "$TENON_HOME/lingering"
{folder}/venv/bin/tenon run --yolo --json --plugin {folder}/linger.py {flags} \\
  <{logs}/instruction.md >{logs}/{events} 2>{logs}/tenon.txt &
while kill -0 $! 2>/dev/null; do
  [ -e "$TENON_HOME/lingering" ] && break
  sleep 0.2
done
[ -e "$TENON_HOME/lingering" ] && exit 0
wait $!
status=$?
cat {logs}/tenon.txt >&2
case $status in 3 | 4 | 5) exit 0 ;; *) exit $status ;; esac
"""


class Options(InstalledAgentOptions):
    wheel: FilePath = Field(description="The wheel of Tenon to install.")
    reasoning_effort: Annotated[str | None, Cli("--effort")] = Field(None, description="Reasoning effort.")
    budget: Annotated[float | None, Cli("--budget")] = Field(None, gt=0, description="USD for each task.")
    max_steps: Annotated[int | None, Cli("--max-steps")] = Field(None, ge=1, description="Steps for each task.")


class Tenon(BaseInstalledAgent):
    capabilities = AgentCapabilities(reasoning_effort=True)
    options_model = Options
    options: Options

    @staticmethod
    def name() -> str:
        return "tenon"

    def get_version_command(self) -> str:
        return f"{FOLDER}/venv/bin/tenon --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("tenon ")

    @property
    def _provider(self) -> str:
        if not self.model_name:
            raise ValueError("Tenon needs a model: pass --model PROVIDER/NAME")
        return self.model_name.partition("/")[0]

    async def install(self, environment: BaseEnvironment) -> None:
        wheel = f"{FOLDER}/{self.options.wheel.name}"
        package = wheel + "[bedrock]" * (self._provider == "bedrock")
        await self.ensure_system_dependencies(environment, ("bash",))
        if (await environment.exec("command -v uv")).return_code:
            await self.ensure_system_dependencies(environment, ("curl", "ca_certificates"))
        await self.exec_as_root(environment, f"mkdir -p -m 777 {FOLDER}")
        await self._upload_agent_owned_file(environment, self.options.wheel, wheel)
        await self._upload_agent_owned_file(environment, Path(__file__).with_name("linger.py"), f"{FOLDER}/linger.py")
        await self.exec_as_agent(environment, INSTALL.format(folder=FOLDER, package=shlex.quote(package)))

    @with_prompt_template
    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        logs = self.environment_logs_dir
        (prompt := self.logs_dir / "prompt.md").write_text(instruction, encoding="utf-8")
        await self._upload_agent_owned_file(environment, prompt, f"{logs}/instruction.md")
        prompt.unlink()
        # Only the chosen service's key enters the container.
        names = (*preset.key_variables, *preset.url_variables) if (preset := PRESETS.get(self._provider)) else ()
        env = {name: value for name in names if (value := self._get_env(name))}
        flags = f"--model {shlex.quote(self.model_name or '')} {self.build_cli_flags()}"
        await self.exec_as_agent(environment, RUN.format(folder=FOLDER, flags=flags, logs=logs, events=EVENTS), env)

    def populate_context_post_run(self, context: AgentContext) -> None:
        """A run that timed out has no result, and its latest status says what it had used."""
        latest = {event["type"]: event for event in self._events()}
        if last := latest.get("result") or latest.get("status"):
            usage = last["usage"]
            context.n_input_tokens = usage["input"] + usage["cache_read"] + usage["cache_write"]
            context.n_cache_tokens, context.n_output_tokens = usage["cache_read"], usage["output"]
            context.cost_usd = usage["cost_usd"]
            context.metadata = {key: last.get(key) for key in ("status", "error", "receipt")}

    def _events(self) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), (self.logs_dir / EVENTS).open("rb") as lines:
            yield from (json.loads(line) for line in lines if line.endswith(b"\n"))

"""The Extension API. Built-in features and plugins are both a function `setup(api)`."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import TypeVar, get_type_hints

from msgspec import Struct

from tenon.config.flags import SettingFlag
from tenon.config.settings import Config
from tenon.core.effects import Effect, Unknown
from tenon.core.errors import UsageError
from tenon.core.messages import Assistant, User, UserPart
from tenon.core.model import Model
from tenon.core.tools import Concurrency, Outcome, Tool
from tenon.engine import hooks
from tenon.engine.actions import Action
from tenon.engine.commands import Command, Handler
from tenon.engine.hooks import Around, Compacting, Draft, HookPoint, Turn
from tenon.engine.registry import Registry, ToolSource
from tenon.engine.session import Session

A = TypeVar("A")
S = TypeVar("S", bound=Struct)
T = TypeVar("T")
ToolFunction = Callable[[A, Action], Awaitable[Outcome | str]]
Mention = Callable[[Session, str], Awaitable[Sequence[UserPart]]]


def arguments_type(run: Callable[..., object]) -> type[Struct]:
    """The Struct that a tool's function takes first."""
    code = run.__code__
    if code.co_argcount >= 2:
        args = get_type_hints(run).get(code.co_varnames[0])
    else:
        args = None
    if not (inspect.iscoroutinefunction(run) and isinstance(args, type) and issubclass(args, Struct)):
        raise UsageError(f"write a tool as `async def {run.__name__}(args: SomeStruct, action)`")
    return args


def no_effects(_args: object, _action: Action) -> Sequence[Effect]:
    """For a tool that touches neither files, processes nor the network."""
    return ()


class Extension:
    """One extension's handle on the registry. Hooks run in the order of `tenon.app`, the first one outermost.

    Hooks also run for subagents: their `session.parent` is set. Keep state in the log or in `session.state`.
    """

    def __init__(self, id: str, config: Config, registry: Registry) -> None:
        self.id = id
        self.config = config
        self.registry = registry

    def settings(self, section: type[S]) -> S:
        """Declare config keys, and get their values now. `session.config.read(section)` follows later changes."""
        return self.config.read(section)

    def provide(self, kind: Callable[..., T], service: T) -> None:
        """Offer a service to other features, which get it with `session.registry.service(kind)`."""
        self.registry.services[kind] = service

    def warn(self, text: str) -> None:
        """Tell the user of a problem, once there is a screen."""
        self.registry.warnings.append(text)

    def tool(
        self,
        run: ToolFunction[A],
        *,
        effects: Callable[[A, Action], Sequence[Effect]] | None = None,
        name: str | None = None,
        core: bool = False,
        listed: bool = True,
        concurrency: Concurrency = "alone",
    ) -> ToolFunction[A]:
        """Add a tool. The docstring describes it, and the first parameter's type, a Struct, gives its schema.

        `use` lists the first line of the docstring. Without `effects`, the gate assumes that it may do anything.
        """
        tool_name = name or run.__name__
        tool = Tool(
            tool_name,
            inspect.getdoc(run) or "",
            arguments_type(run),
            run,
            effects or (lambda _args, _action: [Unknown(tool_name)]),
            core=core,
            listed=listed,
            concurrency=concurrency,
        )
        self.add_tool(tool)
        return run

    def add_tool(self, tool: Tool[Action]) -> None:
        if tool.name in self.registry.tools:
            raise UsageError(f"a tool named {tool.name} already exists; choose another name")
        self.registry.tools[tool.name] = tool

    def tool_source(self, source: ToolSource) -> None:
        self.registry.tool_sources.append(source)

    def command(
        self,
        name: str,
        help: str,
        run: Handler,
        *,
        usage: str = "",
        aliases: tuple[str, ...] = (),
        anytime: bool = False,
        complete: Callable[[Session], Iterable[str]] | None = None,
        group: str = "",
        subcommand: bool = False,
        private: bool = False,
    ) -> None:
        """Add `/name`, and with `subcommand` also `tenon NAME`. `Handler` says what `run` gets.

        `usage` is for a `run` that takes plain text. If the name is taken, the command is `/ID:name`.
        """
        taken = self.registry.added_command(name)
        if taken and taken.source == self.id:
            raise UsageError(f"a command named /{name} already exists; choose another name")
        if taken:
            self.warn(f"/{name} belongs to {taken.source}, so the command of {self.id} is /{self.id}:{name}")
            name = f"{self.id}:{name}"
        aliases = tuple(alias for alias in aliases if not self.registry.added_command(alias))
        self.registry.added_commands[name] = Command(
            name, help, run, usage, aliases, anytime, complete, self.id, group, subcommand, private
        )

    def flag(
        self, name: str, help: str, *, metavar: str = "", key: str = "", value: object = True, repeat: bool = False
    ) -> None:
        """Add a flag to `tenon`. It sets the config key of its own name, or `key`; declare that with `settings`.

        With `metavar` it takes a value. Otherwise it is a switch, which sets `value`.
        """
        if not re.fullmatch(r"--[a-z][a-z0-9-]*", name):
            raise UsageError(f"{name!r} cannot name a flag; write it as --some-name")
        key = key or name.removeprefix("--").replace("-", "_")
        self.registry.flags.append(SettingFlag(name, help, key, metavar, value, repeat))

    def provider(self, name: str, open_model: Callable[[str], Model]) -> None:
        """Serve `--model NAME/ID`. `open_model` gets the ID."""
        self.registry.providers[name] = open_model

    def mention(self, prefix: str, attach: Mention) -> None:
        """Serve each `@PREFIX...` that names no file. `attach` gets the word after the `@`, and may raise ToolError."""
        self.registry.mentions[prefix.lower()] = attach

    def context(self, hook: Callable[[Session], Awaitable[str | None]]) -> None:
        """Add to the system prompt, once, when a conversation starts. For later facts, use `session.tell`."""
        self._add(hooks.CONTEXT, hook)

    def on_start(self, hook: Callable[[Session], Awaitable[None]]) -> None:
        """Run when the user's session starts. It may subscribe to events and push onto `session.cleanup`."""
        self.registry.on_start.append(hook)

    def on_prompt(self, hook: Callable[[Session, Draft], Awaitable[None]]) -> None:
        self._add(hooks.ON_PROMPT, hook)

    def on_unknown_command(self, hook: Callable[[Session], Awaitable[None]]) -> None:
        """Run before the user is told that there is no such command."""
        self._add(hooks.ON_UNKNOWN_COMMAND, hook)

    def before_step(self, hook: Callable[[Session], Awaitable[None]]) -> None:
        """Run before each request of the loop. It may `tell` the model something, or raise `Stopped`."""
        self._add(hooks.BEFORE_STEP, hook)

    def around_model(self, hook: Around[Session, Assistant]) -> None:
        """Wrap each step. The request is built from the log when the hook proceeds, so it may proceed again."""
        self._add(hooks.AROUND_MODEL, hook)

    def before_tool(self, hook: Callable[[Action], Awaitable[None]]) -> None:
        """Run before a call's effects are declared. It may change `args` and `advice`, or raise `Refused`."""
        self._add(hooks.BEFORE_TOOL, hook)

    def around_tool(self, hook: Around[Action, Outcome]) -> None:
        """Guard each of the model's tool calls, outside the gate. It sees the final effects, and may set `advice`."""
        self._add(hooks.AROUND_TOOL, hook)

    def on_approval(self, hook: Callable[[Action], Awaitable[bool | None]]) -> None:
        """Run before the user is asked. True approves, None leaves it to the user, and raising `Refused` denies."""
        self._add(hooks.ON_APPROVAL, hook)

    def during_action(self, hook: Callable[[Action], AbstractAsyncContextManager[object]]) -> None:
        """Observe everything that the gate has let through. On leaving, `action.outcome` is set unless it raised."""
        self._add(hooks.DURING_ACTION, hook)

    def around_action(self, hook: Around[Action, Outcome]) -> None:
        """Wrap everything that the gate has let through, whether a tool call or not."""
        self._add(hooks.AROUND_ACTION, hook)

    def after_tool(self, hook: Callable[[Action, Outcome], Awaitable[Outcome]]) -> None:
        """Run however one of the model's calls ended, and return its outcome, changed or not."""
        self._add(hooks.AFTER_TOOL, hook)

    def around_compaction(self, hook: Around[Compacting, bool]) -> None:
        """Wrap the making of a summary. Proceeding returns whether it replaced anything."""
        self._add(hooks.AROUND_COMPACTION, hook)

    def before_end(self, hook: Callable[[Turn, Assistant], Awaitable[User | None]]) -> None:
        """Run when the model says that it is done. Return a message to send it back to work."""
        self._add(hooks.BEFORE_END, hook)

    def after_turn(self, hook: Callable[[Turn], Awaitable[None]]) -> None:
        """Run however a turn ended, before its result is final."""
        self._add(hooks.AFTER_TURN, hook)

    def _add(self, point: HookPoint[T], hook: T) -> None:
        self.registry.hooks.setdefault(point, []).append(hook)

"""The command line, for every frontend. Most flags only set a config key.

Only the flags and subcommands of the engine and the frontends are here. Features and plugins add theirs.
"""

import argparse
import os
from pathlib import Path
from typing import Any, Literal, NoReturn

from msgspec import Struct
from msgspec.structs import replace

from tenon.core.errors import UsageError
from tenon.core.text import did_you_mean

FRONTEND_SUBCOMMANDS = {
    "run": "Run one prompt or /command without the terminal interface",
    "resume": "Go on with a conversation: the one named, or one that you pick",
    "rpc": "Take commands on stdin and give events on stdout, as JSON lines",
    "acp": "Serve the editor that starts it, over the Agent Client Protocol",
    "web": "Serve the browser interface on this machine, and print its address",
}
TAKE_A_PROMPT = (None, "run", "resume")
"""After these subcommands, the words that are not flags are a prompt."""
PATH_METAVARS = ("FILE", "FOLDER", "PATH")
"""The value of an added flag that is called so is made absolute, and shells complete it as a path."""


class SettingFlag(Struct, frozen=True):
    """A flag of a feature or a plugin, which sets one config key for this run."""

    name: str
    help: str
    key: str
    metavar: str = ""
    """What its value is called. A switch has none."""
    value: object = True
    """What a switch sets."""
    repeat: bool = False
    """It may be given several times, and sets a list."""


class Additions(Struct, frozen=True):
    """What features and plugins add to the command line."""

    flags: list[SettingFlag] = []
    subcommands: dict[str, str] = {}
    """Each one's description, by its name."""

    @property
    def all_subcommands(self) -> dict[str, str]:
        return FRONTEND_SUBCOMMANDS | dict(sorted(self.subcommands.items()))


class Options(Struct, frozen=True):
    """How to open a Session. `settings` holds config keys, and beats every other source of them."""

    cwd: Path | None = None
    settings: dict[str, Any] = {}
    config: Path | None = None
    trust_project: bool = False
    latest: bool = False
    resume: str | None = None
    fork: bool = False
    verbose: bool = False
    worktree: str | None = None


class Invocation(Struct, frozen=True):
    subcommand: str | None
    args: list[str]
    """A prompt's words, or whatever a subcommand was given that is not a flag of Tenon's own."""
    options: Options
    output_format: Literal["text", "json", "jsonl"] = "text"
    wait_for_stdin: bool = False
    quiet: bool = False
    banner: bool = True
    tui: bool = True
    help: bool = False

    @property
    def headless(self) -> bool:
        """Whether a plain `tenon` should act as `tenon run`, because a program feeds it or reads it."""
        return self.output_format != "text" or (self.tui and not (os.isatty(0) and os.isatty(1)))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\n{self.format_usage().strip()}")


def build_parser(additions: Additions) -> argparse.ArgumentParser:
    parser = _Parser(
        "tenon",
        add_help=False,
        allow_abbrev=False,
        usage="tenon [PROMPT] [FLAGS]\n       tenon run PROMPT [FLAGS]\n       tenon COMMAND [ARGS]",
        description="A coding agent for the terminal. With no command, it is interactive.",
        epilog="commands:\n" + "\n".join(f"  {name:<11} {text}" for name, text in additions.all_subcommands.items()),
        formatter_class=lambda prog: argparse.RawDescriptionHelpFormatter(prog, max_help_position=32, width=100),
    )

    def setting(flag: str, metavar: str, help: str, key: str = "", **more: Any) -> None:
        key = key or flag[2:].replace("-", "_")
        group.add_argument(flag, dest=f"set_{key}", metavar=metavar, help=help, **more)

    def switch(flag: str, help: str, key: str = "", value: object = True) -> None:
        setting(flag, "", help, key, action="store_const", const=value)

    group = parser.add_argument_group("model")
    setting("--model", "PROVIDER/NAME", "also an alias, local, local/HUB_ID or local/PATH")
    setting("--base-url", "URL", "any compatible endpoint; the model name is passed as typed")
    setting("--api-mode", "FORMAT", "chat, responses, anthropic, gemini, bedrock or ollama")
    setting("--dialect", "DIALECT", "how the model calls tools: native or text")
    setting("--effort", "LEVEL", "reasoning effort: none, minimal, low, medium, high, xhigh or max")
    setting("--context-window", "N", "the model's window, in tokens")

    group = parser.add_argument_group("permissions")
    setting("--mode", "MODE", "default, auto-edit, auto, plan or yolo")
    switch("--yolo", "ask for nothing; deny rules still hold", "mode", "yolo")
    switch("--read-only", "plan mode: change nothing", "mode", "plan")
    switch("--allow-write", "let it write and edit files in the project")
    switch("--allow-process", "let it run commands")
    switch("--allow-external", "let it fetch from and search the web")
    switch("--allow-mcp", "let it call MCP tools")
    switch("--allow-agents", "let it run other agent programs")
    group.add_argument("--trust-project", action="store_true", help="load the project's config, hooks and plugins")

    group = parser.add_argument_group("the work")
    setting("--verify", "COMMAND", "must pass before the turn counts as done")
    setting("--budget", "USD", "never spend more than this")
    setting("--max-steps", "N", "stop a turn after this many requests to the model")

    group = parser.add_argument_group("features and plugins")
    setting("--disable-plugin", "ID", "turn off a plugin or a built-in feature", "disable_plugins", action="append")
    for flag in additions.flags:
        help = flag.help.replace("%", "%%")
        if flag.metavar:
            setting(flag.name, flag.metavar, help, flag.key, action="append" if flag.repeat else "store")
        else:
            switch(flag.name, help, flag.key, flag.value)

    group = parser.add_argument_group("conversation")
    group.add_argument("-c", "--continue", dest="latest", action="store_true", help="go on with this project's latest")
    group.add_argument("--resume", metavar="ID", help="go on with this one")
    setting("--session", "NAME", "go on with the one of this name, or start it")
    group.add_argument("--fork", action="store_true", help="go on in a copy")
    group.add_argument("--worktree", metavar="NAME", help="work in a git worktree of this name, made if new")

    group = parser.add_argument_group("input and output")
    group.add_argument("-p", "--print", "--prompt", "--ask", dest="run", action="store_true", help="same as `run`")
    group.add_argument("--stdin", action="store_true", help="wait for piped input, however long it takes")
    group.add_argument(
        "--output-format",
        choices=("text", "json", "jsonl"),
        default="text",
        metavar="FORMAT",
        help="text, json or jsonl",
    )
    group.add_argument(
        "--json", dest="output_format", action="store_const", const="jsonl", help="events, or a command's data, as JSON"
    )
    group.add_argument("--no-tui", "--pipe", action="store_true", help="interactive, in plain lines")
    group.add_argument("--no-banner", action="store_true", help="leave out the header")
    group.add_argument("--quiet", action="store_true", help="only the answer, warnings and errors")
    group.add_argument("--verbose", action="store_true", help="mirror the diagnostic log on stderr")

    group = parser.add_argument_group("general")
    group.add_argument("--cwd", type=Path, metavar="FOLDER", help="work in this project")
    group.add_argument("--config", type=Path, metavar="FILE", help="use this file instead of your config.toml")
    group.add_argument("-V", "--version", action="store_true", help="print the version")
    group.add_argument("-h", "--help", action="store_true", help="print this, or a command's usage")
    return parser


def flag_names(additions: Additions) -> list[str]:
    return list(build_parser(additions)._option_string_actions)


class CommandLine:
    """The arguments of `tenon`, read with the flags and subcommands that are known so far."""

    def __init__(self, argv: list[str], additions: Additions) -> None:
        self.additions = additions
        end = argv.index("--") if "--" in argv else len(argv)
        self._from_dashes = argv[end:]
        words = [word for arg in argv[:end] for word in _unjoin(arg)]
        self._flags, self.words = build_parser(additions).parse_known_args(words)
        self.subcommand = self._take_subcommand()

    @property
    def asks_for_version(self) -> bool:
        return bool(self._flags.version)

    @property
    def asks_for_general_help(self) -> bool:
        return bool(self._flags.help) and self.subcommand in TAKE_A_PROMPT

    @property
    def may_use_additions(self) -> bool:
        """Whether a flag or a subcommand that is not known yet could change its meaning."""
        if self.subcommand in self.additions.subcommands:
            return False
        if self._unknown_flags():
            return True
        return self.subcommand is None and bool(self.words) and len(self.words[0].split()) == 1

    def options(self) -> Options:
        flags = self._flags
        settings = {}
        for key, value in vars(flags).items():
            if key.startswith("set_") and value is not None:
                settings[key.removeprefix("set_")] = value
        for flag in self.additions.flags:
            if flag.metavar in PATH_METAVARS and flag.key in settings:
                settings[flag.key] = _absolute(settings[flag.key])
        return Options(
            cwd=flags.cwd,
            settings=settings,
            config=flags.config,
            trust_project=flags.trust_project,
            latest=flags.latest,
            resume=flags.resume,
            fork=flags.fork,
            verbose=flags.verbose,
            worktree=flags.worktree,
        )

    def invocation(self) -> Invocation:
        flags = self._flags
        options = self.options()
        if self.subcommand in TAKE_A_PROMPT:
            self._refuse_unknown_flags()
            args = self.words + self._from_dashes[1:]
        else:
            args = self.words + self._from_dashes
        if self.subcommand == "resume" and args and options.resume is None:
            options = replace(options, resume=args.pop(0))
        if [options.latest, options.resume is not None, "session" in options.settings].count(True) > 1:
            raise UsageError("--continue, --resume and --session each choose a conversation; give only one")
        return Invocation(
            self.subcommand,
            args,
            options,
            output_format=flags.output_format,
            wait_for_stdin=flags.stdin,
            quiet=flags.quiet,
            banner=not flags.no_banner,
            tui=not flags.no_tui,
            help=flags.help,
        )

    def _take_subcommand(self) -> str | None:
        """After `-p`, a word such as `doctor` is a prompt."""
        if self._flags.run:
            if len(self.words) > 1 and self.words[0] == "run":
                self.words.pop(0)
            return "run"
        if self.words and self.words[0] in self.additions.all_subcommands:
            return self.words.pop(0)
        return None

    def _unknown_flags(self) -> list[str]:
        """A word with a space in it is a prompt, unless the space is in the value of a `--flag=VALUE`."""
        names = (word.partition("=")[0] for word in self.words)
        return [name for name in names if name.startswith("-") and name != "-" and name.split() == [name]]

    def _refuse_unknown_flags(self) -> None:
        unknown = self._unknown_flags()
        if unknown:
            hint = did_you_mean(unknown[0], flag_names(self.additions))
            advice = "`tenon --help` lists them; text after -- is never a flag."
            raise UsageError(f"unknown flag {unknown[0]}.{hint} {advice}")


def _unjoin(arg: str) -> list[str]:
    """`--prompt=TEXT` is `--prompt TEXT`."""
    flag, equals, text = arg.partition("=")
    if equals and flag in ("--print", "--prompt", "--ask"):
        return [flag, text]
    return [arg]


def _absolute(paths: str | list[str]) -> object:
    if isinstance(paths, list):
        return [_absolute(path) for path in paths]
    return os.path.abspath(os.path.expanduser(paths))

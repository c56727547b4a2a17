"""The one place that lists the built-in features and builds a Session."""

import os
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

from tenon.compat.settings import import_settings
from tenon.config.file import ConfigFile
from tenon.config.flags import Additions, Options
from tenon.config.logfile import start_logging
from tenon.config.settings import Config, Settings, tenon_home
from tenon.core.errors import UsageError
from tenon.core.text import did_you_mean
from tenon.engine import Extension, Session
from tenon.engine.channel import Channel
from tenon.engine.host import Host
from tenon.engine.opening import SessionOpener, open_log
from tenon.engine.registry import Registry
from tenon.engine.turn import TurnRunner
from tenon.policy.gate import Gate
from tenon.policy.scanner import open_scanner
from tenon.policy.secret_watch import SecretWatch
from tenon.policy.settings import PolicySettings
from tenon.store.conversations import project_key
from tenon.store.database import Database
from tenon.transcript.choices import keep_choices
from tenon.workspace.machine import LocalMachine

FEATURES = (
    "instructions",
    "facts",
    "surroundings",
    "rules",
    "skills",
    "templates",
    "other_agents",
    "hooks",
    "repeats",
    "models",
    "mentions",
    "files",
    "shell",
    "sandbox",
    "search",
    "language_servers",
    "ask",
    "permissions",
    "compaction",
    "todo",
    "plan",
    "usage",
    "verify",
    "receipt",
    "prove",
    "undo",
    "memory",
    "index",
    "web",
    "mcp",
    "agents",
    "autonomy",
    "router",
    "panels",
    "pipelines",
    "delegate",
    "herdr",
    "batch",
    "git",
    "deploy",
    "sync",
    "kb",
    "sessions",
    "doctor",
    "basics",
    "shell_init",
    "toolbox",
    "small_models",
    "plugins",
)
"""Modules of `tenon.features` and `tenon.bundled`. Their hooks run in this order, the first one outermost.

A feature that must follow others names them in its own `AFTER`, which then holds wherever it stands here.
"""
BUNDLED = frozenset({"router", "panels", "herdr", "deploy", "sync", "kb"})
"""These are plugins, and get only the public API."""
ONLY_COMMANDS = frozenset({
    "prove", "panels", "delegate", "batch", "git", "deploy", "sync", "kb", "sessions", "doctor", "basics", "shell_init",
})  # fmt: skip
"""These take no part in a headless turn, which starts sooner if they are set up only when a command is looked for."""


def _switched_off(config: Config) -> set[str]:
    """The bundled plugins that take part in a turn only once something has switched them on."""
    off = set()
    if config.source("router") == "default":
        off.add("router")
    if "HERDR_ENV" not in os.environ:
        off.add("herdr")
    return off


def in_order(names: Sequence[str]) -> dict[str, ModuleType]:
    """The features' modules in the order given, except that each comes after those in its `AFTER`."""
    ordered: dict[str, ModuleType] = {}

    def place(name: str) -> None:
        if name in ordered or name not in names:
            return
        module = _module_of(name)
        for earlier in getattr(module, "AFTER", ()):
            place(earlier)
        ordered[name] = module

    for name in names:
        place(name)
    return ordered


def _module_of(name: str) -> ModuleType:
    package = "bundled" if name in BUNDLED else "features"
    return import_module(f"tenon.{package}.{name}")


def _set_up(name: str, config: Config, registry: Registry) -> None:
    api = Extension(name, config, registry)
    if name in BUNDLED:
        from tenon.api.extension import PluginApi

        _module_of(name).setup(PluginApi(api))
    else:
        _module_of(name).setup(api)


def load_features(config: Config, *, postponed: frozenset[str] = frozenset()) -> Registry:
    settings = config.read(Settings)
    disabled = settings.disable_plugins
    enabled = [name for name in FEATURES if name not in disabled]
    registry = Registry(known=list(FEATURES), loaded=list(enabled), services={SessionOpener: open_session})
    registry.postponed = [partial(_set_up, name, config, registry) for name in enabled if name in postponed]
    for name in in_order([name for name in enabled if name not in postponed]):
        _set_up(name, config, registry)
    if settings.verify and "verify" in disabled:
        registry.warnings.append("the verify command is not run, because the feature `verify` is turned off")
    for name in disabled:
        if name not in registry.known:
            registry.warnings.append(f"no plugin named {name} is there to disable.{did_you_mean(name, registry.known)}")
    return registry


def built_in_additions() -> Additions:
    """The flags and subcommands of every built-in feature, those that the user has turned off included."""
    home = tenon_home()
    no_plugins = {"mode": "plan", "disable_plugins": []}  # Plan mode loads none.
    return load_features(Config(home, home, ConfigFile(home / "config.toml", b""), no_plugins)).additions()


def with_plugins(built_in: Additions, options: Options) -> Additions:
    """`built_in`, and what the plugins that these options load add to it."""
    added = load_features(_load_config(options)).additions()
    flags = {flag.name: flag for flag in (*built_in.flags, *added.flags)}
    return Additions(list(flags.values()), built_in.subcommands | added.subcommands)


def open_session(options: Options, *, interactive: bool = False, one_prompt: bool = False) -> Session:
    """Subscribe to it, then `await session.start()`; end with `await session.close()`.

    A session for `one_prompt` also postpones the plugins that are switched off, as no later prompt can need them.
    """
    config = _load_config(options)
    root = config.root
    settings = config.read(Settings)
    secrets = open_scanner(config.home)
    db = Database(config.home / "tenon.db", secrets=secrets)
    start_logging(config.home, settings.log_level, secrets, verbose=options.verbose)
    postponed = frozenset() if interactive else ONLY_COMMANDS
    if one_prompt:
        postponed |= _switched_off(config)
    registry = load_features(config, postponed=postponed)
    host = Host(config, registry, db)
    rules = [(path, found.permissions) for path, found in config.each(PolicySettings)]
    gate = Gate(root, config.home, config.read(PolicySettings), rules, LocalMachine(), trusted=config.trusted)
    secrets.source = SecretWatch(secrets, root, settings.encoding, gate.book)
    log = open_log(db, root, options, settings.session)
    session = Session(host, config, log, gate, Channel(interactive), root, TurnRunner)
    keep_choices(session)
    if log.conversation.project != project_key(root):
        host.registry.warnings.append(f"this conversation began in {log.conversation.project}, and goes on in {root}")
    return session


def _load_config(options: Options) -> Config:
    root = _project(options.cwd)
    config = Config.load(root, options.settings, path=options.config, trust_project=options.trust_project)
    import_settings(config)
    return config


def _project(cwd: Path | None) -> Path:
    try:
        root = (cwd or Path()).expanduser().resolve()
    except FileNotFoundError:
        raise UsageError("the current folder no longer exists; change to another, or pass --cwd") from None
    if not root.is_dir():
        raise UsageError(f"{root} is not a folder; give --cwd the project's folder")
    return root

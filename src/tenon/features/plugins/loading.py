"""Running a plugin's `setup`. One that fails leaves nothing behind."""

import pkgutil
import sys
import traceback
from collections.abc import Callable
from copy import copy
from functools import partial
from types import ModuleType

import msgspec

from tenon.api.extension import PluginApi
from tenon.config.flags import flag_names
from tenon.config.settings import Config
from tenon.core.errors import UsageError
from tenon.engine import Extension
from tenon.engine.registry import Registry
from tenon.features.plugins import aizen
from tenon.features.plugins.finding import Plugin


def load(plugin: Plugin, config: Config, registry: Registry) -> None:
    registry.catch_up()
    before = Registry(*map(copy, msgspec.structs.astuple(registry)))
    before.hooks = {point: list(hooks) for point, hooks in registry.hooks.items()}
    try:
        if plugin.id in registry.loaded:
            raise UsageError(f"a built-in feature is named {plugin.id}; rename the plugin, or disable the feature")
        _setup_of(plugin)(Extension(plugin.id, config, registry))
        _check_commands(plugin.id, registry)
    except (Exception, SystemExit) as error:
        for field in Registry.__struct_fields__:
            setattr(registry, field, getattr(before, field))
        plugin.state = "failed"
        plugin.problem = _explain(plugin, error)
        return
    registry.loaded.append(plugin.id)
    _drop_taken_flags(plugin.id, before, registry)
    plugin.adds = _additions(before, registry)


def _additions(before: Registry, registry: Registry) -> list[str]:
    """The names of what has been added since `before`."""
    added = [f"tool {name}" for name in registry.tools if name not in before.tools]
    added += (f"provider {name}" for name in registry.providers if name not in before.providers)
    added += (f"/{name}" for name in registry.commands if name not in before.commands)
    added += (flag.name for flag in registry.flags[len(before.flags) :])
    if registry.on_start != before.on_start:
        added.append("on_start")
    added += (str(point) for point, hooks in registry.hooks.items() if hooks != before.hooks.get(point))
    return added


def _check_commands(id: str, registry: Registry) -> None:
    """A fault in a declaration of arguments is found now, and not by `/help` or by completion."""
    for command in registry.commands.values():
        if command.source == id:
            from tenon.core.arguments.handlers import usage

            usage(command.handler)


def _drop_taken_flags(id: str, before: Registry, registry: Registry) -> None:
    added = registry.flags[len(before.flags) :]
    registry.flags = list(before.flags)
    for flag in added:
        if flag.name in flag_names(registry.additions()):
            registry.warnings.append(f"{flag.name} is taken, so the plugin {id} is loaded without that flag")
        else:
            registry.flags.append(flag)


def _setup_of(plugin: Plugin) -> Callable[[Extension], object]:
    if plugin.entry_point:
        if str(plugin.path) not in sys.path:
            sys.path.append(str(plugin.path))  # last, so that its dependencies never replace Tenon's
        target = pkgutil.resolve_name(plugin.entry_point)
    elif not plugin.path.is_file():
        raise UsageError("there is no such file; check --plugin, and `plugins` in config")
    else:
        name = f"tenon_plugin_{plugin.id}"
        target = sys.modules[name] = ModuleType(name)
        target.__file__ = str(plugin.path)
        # Importing it would write bytecode into the project.
        exec(compile(plugin.path.read_bytes(), plugin.path, "exec"), vars(target))
    if hasattr(target, "get_tools") and hasattr(target, "execute_tool") and not hasattr(target, "setup"):
        return partial(aizen.setup, target)
    setup = getattr(target, "setup", target)
    if not callable(setup):
        raise UsageError("it defines no setup(api); docs/extending.md has examples")
    return lambda extension: setup(PluginApi(extension))


def _explain(plugin: Plugin, error: BaseException) -> str:
    if isinstance(error, SyntaxError) and error.lineno:
        return f"{error.filename}:{error.lineno}: {error.msg}"
    own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(str(plugin.path))]
    place = f"{own[-1].filename}:{own[-1].lineno}" if own else plugin.path
    return f"{place}: {error if isinstance(error, UsageError) else f'{type(error).__name__}: {error}'}"

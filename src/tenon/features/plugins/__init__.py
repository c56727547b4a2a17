"""Third-party code on the same Extension API as the built-in features."""

from functools import partial

from msgspec import Struct

from tenon.compat.plugins.installed import enabled_plugins, installed_plugins
from tenon.config.settings import Settings
from tenon.engine import Extension, Session
from tenon.engine.commands import Output
from tenon.features.plugins.arguments import PluginsArgs
from tenon.features.plugins.finding import Plugin, find_plugins
from tenon.policy.settings import PolicySettings


class PluginSettings(Struct, frozen=True):
    plugins: list[str] = []
    """Files to load besides those in the plugins folders."""


def setup(api: Extension) -> None:
    api.flag("--plugin", "load this plugin", metavar="PATH", key="plugins", repeat=True)
    plugins = find_plugins(api.config, api.settings(PluginSettings).plugins)
    api.command(
        "plugins",
        "List, check, install or remove plugins",
        partial(_plugins, plugins),
        complete=lambda _session: [plugin.id for plugin in plugins],
        aliases=("plugin",),
        group="extensions",
        subcommand=True,
    )
    read_only = api.settings(PolicySettings).mode == "plan"
    for plugin in plugins:
        if plugin.id in api.settings(Settings).disable_plugins:
            plugin.state = "disabled"
        elif read_only:
            plugin.state = "not loaded in plan mode"
        else:
            from tenon.features.plugins.loading import load

            load(plugin, api.config, api.registry)
            if plugin.problem:
                api.warn(f"the plugin {plugin.id} was skipped: {plugin.problem}")
    held = [plugin.id for plugin in plugins if read_only and plugin.state != "disabled"]
    if held:
        api.warn(f"a run that starts in plan mode loads no plugins, so it is without {', '.join(held)}")
    api.registry.known += [plugin.id for plugin in plugins]
    api.registry.known += [plugin.name for plugin in installed_plugins(api.config.home)]
    api.on_start(_let_files_be_read)


async def _let_files_be_read(session: Session) -> None:
    """The documents of a Claude Code plugin refer to its other files."""
    for plugin in enabled_plugins(session.config):
        session.gate.add_read_root(plugin.files)


async def _plugins(found: list[Plugin], session: Session, args: PluginsArgs) -> Output:
    from tenon.features.plugins.manage import plugins

    return await plugins(found, session, args)

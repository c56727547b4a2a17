"""`/plugins`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from tenon.compat.habits import advice_for_words
from tenon.compat.plugins.installed import installed_plugins
from tenon.core.details import Plain, Table
from tenon.core.errors import UsageError
from tenon.core.events import Shown
from tenon.core.text import clip, decode, did_you_mean
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.engine.registry import Registry
from tenon.features.plugins import claude
from tenon.features.plugins.arguments import CheckPlugins, InstallPlugin, ListPlugins, Marketplaces, PluginsArgs
from tenon.features.plugins.finding import GROUP, Plugin, in_folder, in_packages
from tenon.features.plugins.loading import load
from tenon.project.trusting import mention_untrusted
from tenon.workspace.process import run_program

INSTALL_SECONDS = 600


async def plugins(found: list[Plugin], session: Session, args: PluginsArgs) -> Output:
    mention_untrusted(session, "plugins")
    if isinstance(args, ListPlugins):
        return _list(_with_claudes(found, session), session)
    if isinstance(args, CheckPlugins):
        return _doctor(_with_claudes(found, session), session)
    if isinstance(args, Marketplaces):
        return await _marketplaces(session, args)
    if session.gate.mode == "plan":
        raise UsageError("plan mode neither runs nor changes plugins; leave it first")
    if isinstance(args, InstallPlugin):
        if claude.is_claude_source(session, args.source):
            return await claude.install(session, args)
        return await _install(session, args)
    return _remove(found, session, args.id)


async def _marketplaces(session: Session, args: Marketplaces) -> Output:
    if args.verb == "add":
        if not args.source:
            raise UsageError("name the marketplace's folder, its git URL, or OWNER/REPO on GitHub")
        return await claude.install(session, InstallPlugin(args.source), only_list=True)
    known = claude.marketplaces(session)
    if not known:
        return Shown(Plain("No marketplaces. `tenon plugins marketplace add OWNER/REPO` reads one."), known)
    return Shown(Table(["Marketplace", "From"], [list(each) for each in known.items()]), known)


def _with_claudes(found: list[Plugin], session: Session) -> list[Plugin]:
    """Claude Code's plugins hold no code of Tenon's, so each feature loads its own part of them."""
    problems: list[str] = []
    plugins = list(found)
    for plugin in installed_plugins(session.home, problems):
        state = "disabled" if plugin.name in session.settings.disable_plugins else "loaded"
        if plugin.record.commit:
            state += f" at {plugin.record.commit[:12]}"
        plugins.append(Plugin(plugin.name, plugin.files, state=state, adds=claude.additions(plugin.record.contents)))
    for problem in problems:
        session.notify(problem, "warning")
    return plugins


def _list(found: list[Plugin], session: Session) -> Shown:
    registry = session.registry
    theirs = {plugin.id for plugin in found}
    built_in = {id: "loaded" if id in registry.loaded else "disabled" for id in registry.known if id not in theirs}
    rows = [[plugin.id, plugin.state, ", ".join(plugin.adds), str(plugin.path)] for plugin in found]
    if rows:
        session.show(Table(["Plugin", "State", "Adds", "From"], rows))
    names = ", ".join(id if state == "loaded" else f"{id} (disabled)" for id, state in built_in.items())
    data: list[dict[str, object]] = []
    data += [{"id": p.id, "state": p.state, "path": str(p.path), "adds": p.adds, "problem": p.problem} for p in found]
    data += ({"id": id, "state": state, "path": None, "adds": [], "problem": ""} for id, state in built_in.items())
    if rows:
        start = ""
    else:
        start = f"No plugins. They go in {session.home / 'plugins'}.\n"
    return Shown(Plain(f"{start}Built in: {names}."), data)


def _doctor(found: list[Plugin], session: Session) -> Shown:
    if session.turn and any(plugin.problem for plugin in found):
        session.turn.mark("error")
    rows = [[plugin.id, plugin.state, plugin.problem or ", ".join(plugin.adds) or "adds nothing"] for plugin in found]
    data = [{"id": plugin.id, "state": plugin.state, "problem": plugin.problem} for plugin in found]
    return Shown(Table(["Plugin", "State", "Detail"], rows) if rows else Plain("No plugins."), data)


async def _install(session: Session, args: InstallPlugin) -> str:
    """It is tried in a staging folder, so a plugin that does not load replaces nothing."""
    source = args.source
    if source.startswith("npm:"):
        raise UsageError(advice_for_words(["install", source]))
    if args.names or args.ref:
        raise UsageError(f"{source} is no Claude Code plugin or marketplace, so it takes neither names nor --ref")
    folder = session.home / "plugins"
    local = session.root / os.path.expanduser(source)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".new") as staging:
        if source.lower().endswith(".py") and "://" not in source:
            if not local.is_file():
                raise UsageError(f"{local} is not a file")
            staged = Path(shutil.copyfile(local, Path(staging, local.name)))
            new = [Plugin(local.stem, local)]
            target = folder / f"{local.stem.lstrip('_.')}.py"
        else:
            staged = Path(staging, "package")
            await _pip_install(session, str(local) if local.exists() else source, staged)
            new = list(in_packages(staged))
            if not new:
                raise UsageError(f"{source} has no entry point in the group {GROUP}, so it is not a Tenon plugin")
            target = folder / new[0].id
        for plugin in new:
            load(plugin, session.config, Registry())
            if plugin.problem:
                raise UsageError(f"{plugin.id} was not installed: {plugin.problem}")
        if target.is_dir():
            target.rename(Path(staging, "old"))
        staged.replace(target)
    adds = ", ".join(added for plugin in new for added in plugin.adds) or "nothing"
    return f"Installed {target}. From the next start, it adds {adds}."


async def _pip_install(session: Session, source: str, target: Path) -> None:
    session.notify(f"installing {source} with pip")
    argv = [sys.executable, "-m", "pip", "install", "-q", "--disable-pip-version-check", "--target", str(target)]
    done = await run_program([*argv, "--", source], cwd=session.home, timeout=INSTALL_SECONDS)
    if done.exit:
        if done.timed_out:
            cause = f"it took over {INSTALL_SECONDS} seconds"
        else:
            cause = decode(done.stderr).text.strip()
        raise UsageError(f"pip could not install {source}: {clip(cause, 2000)}")


def _remove(found: list[Plugin], session: Session, id: str) -> str:
    for theirs in installed_plugins(session.home):
        if theirs.name == id:
            return claude.remove(theirs)
    installed = {plugin.id: plugin.path for plugin in in_folder(session.home / "plugins")}
    path = installed.get(id)
    if path:
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
        return f"Removed {path}."
    if id in session.registry.known:
        place = next((f"comes from {plugin.path}" for plugin in found if plugin.id == id), "is built in")
        raise UsageError(f'{id} {place}; to turn it off, add disable_plugins = ["{id}"] to your config')
    raise UsageError(f"no plugin is named {id}.{did_you_mean(id, list(installed))}")

"""Installing Claude Code's plugins, from a folder, a git repository or a marketplace in either."""

import asyncio
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from tenon.compat.plugins.installed import FOLDER, RECORD, Contents, InstalledPlugin, Record, installed_plugins
from tenon.compat.plugins.manifest import PluginManifest, looks_like_a_plugin
from tenon.compat.plugins.marketplace import CATALOGUE, Marketplace, git_url, location_of, read_marketplace
from tenon.compat.plugins.review import Review
from tenon.core.details import Plain, Table
from tenon.core.errors import TenonError, UsageError
from tenon.core.events import Choice, Progress, Question, Shown
from tenon.core.text import one_line, plural
from tenon.engine import Session
from tenon.engine.commands import Output
from tenon.features.plugins.arguments import InstallPlugin
from tenon.features.plugins.copying import copy_plugin
from tenon.workspace import remotes

_MARKETPLACES = "plugins.marketplaces"


class _Fetched(NamedTuple):
    folder: Path
    source: str
    commit: str = ""


def marketplaces(session: Session) -> dict[str, str]:
    """The source of each one that has been read, by its name."""
    return session.db.get(_MARKETPLACES, dict[str, str]) or {}


def is_claude_source(session: Session, source: str) -> bool:
    """Anything else is a Python file, or is left to pip."""
    local = session.root / os.path.expanduser(source.removeprefix("file://"))
    if local.exists():
        return (local / CATALOGUE).is_file() or looks_like_a_plugin(local) or (local / "HEAD").is_file()
    return (git_url(source) is not None and not source.lower().endswith(".py")) or _in_marketplace(source) is not None


async def install(session: Session, args: InstallPlugin, *, only_list: bool = False) -> Output:
    source = args.source
    names = list(args.names)
    qualified = _in_marketplace(source)
    if qualified:
        name, marketplace_name = qualified
        if marketplace_name not in marketplaces(session):
            raise UsageError(
                f"no marketplace {marketplace_name} is known; add it with `tenon plugins marketplace add URL`"
            )
        source = marketplaces(session)[marketplace_name]
        names.insert(0, name)
    home = session.home / FOLDER
    home.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=home, prefix=".new") as staging:
        installer = _Installer(session, Path(staging), accepted=args.yes)
        fetched = await installer.fetch(source, args.ref)
        marketplace = read_marketplace(fetched.folder)
        if marketplace is None:
            if only_list or names or not looks_like_a_plugin(fetched.folder):
                missing = CATALOGUE if only_list or names else "plugin; for a Python package, put git+ before the URL"
                raise UsageError(f"{source} holds no {missing}")
            return await installer.add(fetched, fetched.folder, {})
        for number, entry in enumerate(marketplace.plugins, 1):
            if "name" not in entry:
                session.notify(
                    f"{marketplace.name}: plugin {number} of its list is left out: it has no name", "warning"
                )
        session.db.put(_MARKETPLACES, marketplaces(session) | {marketplace.name: fetched.source})
        if len(marketplace.entries) == 1 and not (names or only_list):
            names = list(marketplace.entries)
        if not names:
            return _catalogue(marketplace)
        entries = [marketplace.entry(name) for name in names]
        return "\n".join([await installer.add_listed(fetched, marketplace, entry) for entry in entries])


def remove(plugin: InstalledPlugin) -> str:
    shutil.rmtree(plugin.folder)
    data = plugin.variables["CLAUDE_PLUGIN_DATA"]
    kept = f" What it stored is kept in {data}." if os.path.isdir(data) and os.listdir(data) else ""
    return f"Removed {plugin.name}.{kept}"


def additions(contents: Contents) -> list[str]:
    counts = {"skill": contents.skills, "command": contents.commands, "agent": contents.agents}
    added = [plural(len(found), kind) for kind, found in counts.items() if found]
    if contents.hooks:
        added.append("hooks")
    if contents.servers:
        added.append(plural(len(contents.servers), "MCP server"))
    return added


def _in_marketplace(source: str) -> tuple[str, str] | None:
    """`PLUGIN@MARKETPLACE` as its two parts."""
    name, at, marketplace = source.partition("@")
    if name and at and marketplace and not any(mark in source for mark in "/: "):
        return name, marketplace
    return None


def _catalogue(marketplace: Marketplace) -> Shown:
    rows = [[name, one_line(str(entry.get("description", "")), 100)] for name, entry in marketplace.entries.items()]
    title = f"Nothing is installed yet. `tenon plugins install NAME@{marketplace.name}` installs one of these."
    return Shown(Table(["Plugin", "Description"], rows, title), [{"name": n, "description": d} for n, d in rows])


class _Installer:
    """It works in a staging folder, so a plugin that is refused or faulty replaces nothing."""

    def __init__(self, session: Session, staging: Path, *, accepted: bool) -> None:
        self._session = session
        self._staging = staging
        self._accepted = accepted

    async def fetch(self, source: str, ref: str) -> _Fetched:
        """A folder is taken as it is, unless a `ref` is asked for."""
        local = (self._session.root / os.path.expanduser(source)).resolve()
        if local.is_dir() and not ref and not (local / "HEAD").is_file():
            return _Fetched(local, str(local))
        return await self._clone(str(local) if local.is_dir() else git_url(source) or source, ref or "HEAD")

    async def _clone(self, url: str, ref: str, path: str = "") -> _Fetched:
        self._session.emit(Progress(f"fetching {url}"))
        folder = Path(tempfile.mkdtemp(dir=self._staging))
        version = await remotes.look_up(url, ref)
        return _Fetched(folder, url, await remotes.check_out(url, version.commit, folder, path, links=True))

    async def add_listed(self, fetched: _Fetched, marketplace: Marketplace, entry: dict[str, Any]) -> str:
        """One plugin's failure does not hold up the others."""
        try:
            location = location_of(marketplace, entry)
            if location.url:
                fetched = await self._clone(location.url, location.ref, location.path.removesuffix("."))
            folder = (fetched.folder / location.path).resolve()
            if not (folder.is_dir() and folder.is_relative_to(fetched.folder.resolve())):
                raise UsageError(f"{location.path} is no folder of {fetched.source}")
            return await self.add(fetched, folder, entry)
        except TenonError as error:
            self._session.current_turn.mark("usage" if isinstance(error, UsageError) else "error")
            return f"{entry['name']}: {error}"

    async def add(self, fetched: _Fetched, folder: Path, entry: dict[str, Any]) -> str:
        staged = Path(tempfile.mkdtemp(dir=self._staging))
        files = staged / "files"
        links = await asyncio.to_thread(copy_plugin, folder, files, within=fetched.folder)
        try:
            manifest = PluginManifest(files, entry, fetched.source.rstrip("/").rpartition("/")[2].removesuffix(".git"))
            contents = manifest.contents()
        except UsageError as error:  # The staging folder will be gone by the time that this is read.
            within = folder.resolve().relative_to(fetched.folder.resolve())
            origin = f"{fetched.source}/{within}".removesuffix("/.")
            raise UsageError(str(error).replace(str(files), origin)) from None
        for other in installed_plugins(self._session.home):
            if other.name == contents.name and other.record.source != fetched.source:
                raise UsageError(f"{other.name} is installed from {other.record.source}; remove that one first")
        review = Review(files, contents)
        notes = [*review.problems, *(f"Tenon ignores {key}" for key in manifest.ignored)]
        notes += (f"{link} is left out, because it links to nothing inside the plugin's source" for link in links)
        notes += (f"it needs the variable {name}" for name in manifest.options if name not in contents.options)
        for note in notes:
            self._session.notify(f"{contents.name}: {note.removeprefix(f'{contents.name}: ')}", "warning")
        if not additions(contents):
            raise UsageError("it was not installed, since it holds no skill, command, agent, hook or MCP server")
        if not await self._is_accepted(contents.name, review):
            return f"{contents.name} was not installed."
        record = Record(contents, fetched.source, fetched.commit)
        (staged / RECORD).write_bytes(msgspec.json.format(msgspec.json.encode(record)))
        self._publish(staged, record)
        pin = f" at {fetched.commit[:12]}" if fetched.commit else ""
        return f"Installed {contents.name}{pin}. From the next start, it adds {', '.join(additions(contents))}."

    async def _is_accepted(self, name: str, review: Review) -> bool:
        session = self._session
        if not review.runs:
            return True
        heading = f"{name} would run these. Hooks and servers run as you, outside the sandbox."
        listing = Plain("\n".join([heading, *(f"  {line}" for line in review.runs)]))
        if session.channel.interactive and not self._accepted:
            choices = [Choice("no", "No"), Choice("yes", "Yes, install it")]
            return (await session.ask(Question("choice", f"Install {name}?", choices, [listing]))).choice == "yes"
        session.show(listing)
        if not self._accepted:
            session.current_turn.mark("blocked", f"{name} runs programs; read them above, then add --yes")
        return self._accepted

    def _publish(self, staged: Path, record: Record) -> None:
        plugin = InstalledPlugin(self._session.home / FOLDER / record.contents.name, record)
        if plugin.folder.exists():
            plugin.folder.rename(staged.with_name(f"{staged.name}.old"))
        staged.rename(plugin.folder)
        os.makedirs(plugin.variables["CLAUDE_PLUGIN_DATA"], exist_ok=True)

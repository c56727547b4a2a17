"""A project folder, with the files and the shell through which one session reaches it."""

import os
from collections.abc import Callable
from pathlib import Path

from tenon.workspace.files import Files
from tenon.workspace.lookalikes import existing_spelling
from tenon.workspace.saved_output import SavedOutputs
from tenon.workspace.shell import Shell, ShellSettings


class Workspace:
    def __init__(
        self,
        root: Path,
        home: Path,
        encoding: str,
        settings: ShellSettings,
        hidden_env: frozenset[str],
        outputs: SavedOutputs,
    ) -> None:
        self.root = root
        self.files = Files(root, encoding, home)
        self.shell = Shell(root, home, settings, hidden_env, outputs)
        self.files.shell_folder = lambda: self.shell.cwd
        self.redirect: Callable[[Path], Path] = lambda path: path
        """Leads from a path in /tmp to the sandbox's own, where commands are confined."""

    def resolve(self, path: str) -> Path:
        """A path as a model wrote it, made absolute. Links are left for the gate to resolve."""
        return existing_spelling(self.redirect(self.root / os.path.expanduser(path)))

    def resolve_typed(self, path: str) -> Path:
        """A path that the user typed. Their /tmp is the machine's, unless only the sandbox's has that name."""
        own = existing_spelling(self.root / os.path.expanduser(path))
        confined = self.resolve(path)
        if os.path.lexists(confined) and not os.path.lexists(own):
            return confined
        return own

    async def close(self) -> None:
        await self.shell.close()

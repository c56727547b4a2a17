"""The sandbox on Linux.

Each command gets a bubblewrap of its own, entered through `nsenter` from one network namespace that the conversation
keeps. That is how a server started by one command can be reached by the next, and by nobody else.
"""

import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from tenon.core.text import one_line
from tenon.workspace.process import find_program
from tenon.workspace.sandbox import Access, Sandbox

SETUP_SECONDS = 20

_PRIVATE = ("/tmp", "/var/tmp", "/run", "/var/run")  # these also hold the sockets of Docker, D-Bus, X and agents
_CACHES = (".cache", ".npm", ".cargo", ".gradle", ".m2", "go/pkg", ".bun/install/cache")
_CONFINE = ["--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL"]
_SYSTEM = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
_NOTHING = ["/bin/sh", "-c", ":"]


class _Network:
    """A network namespace with only a loopback. Two descriptors keep it alive, so it needs no process."""

    def __init__(self, project: Path) -> None:
        bwrap, nsenter = find_program("bwrap", outside=project), find_program("nsenter", outside=project)
        if not bwrap:
            raise OSError("bubblewrap is not installed (the package is `bubblewrap`)")
        if not nsenter:
            raise OSError("nsenter is not installed (the package is `util-linux`)")
        hold = [bwrap, "--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "/bin/sh", "-c", "echo $$; read _"]
        pipe = subprocess.PIPE
        with subprocess.Popen(hold, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, env={}, cwd="/") as holder:
            said = os.fsdecode(holder.stdout.readline() if holder.stdout else b"").strip()
            if not said.isdecimal():
                raise OSError(_refusal(said))
            self._held = [os.open(f"/proc/{said}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]
        user, net = (f"/proc/{os.getpid()}/fd/{fd}" for fd in self._held)
        self.enter = [nsenter, f"--user={user}", f"--net={net}", "--preserve-credentials", bwrap, *_CONFINE]

    def attempt(self, mounts: list[str]) -> str | None:
        """What goes wrong with these mounts, if anything."""
        argv = [*self.enter, *mounts, *_NOTHING]
        try:
            done = subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, cwd="/", timeout=SETUP_SECONDS, check=False
            )
        except subprocess.TimeoutExpired:
            return f"bubblewrap did not start in {SETUP_SECONDS} seconds"
        return _refusal(os.fsdecode(done.stderr)) if done.returncode else None

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())


class Bubblewrap(Sandbox):
    def __init__(self, root: Path, home: Path, writable: Sequence[Path]) -> None:
        self._network = _Network(root)
        super().__init__(root, home, writable)
        user = Path.home().resolve()
        private = {Path(folder).resolve() for folder in _PRIVATE}
        # Tools, and the repository around the project, may themselves live in a folder that is made private.
        needed = [user, Path(__file__).parent, *(Path(folder).parent for folder in os.get_exec_path())]
        needed += [path.parent for path in self._repositories if path.name == ".git"]
        self._fixed[:0] = [
            *((folder, "private") for folder in sorted(private)),
            *((path, "read") for path in dict.fromkeys(needed) if _spared(path, private)),
        ]
        caches = [path.resolve() for name in _CACHES if (path := user / name).is_dir()]
        self._caches = [path for path in caches if not path.is_relative_to(self.root)]
        if self._network.attempt(self._mounts()):  # overlays need bubblewrap 0.11 and a file system that takes them
            self._caches = []
            if failure := self._network.attempt(self._mounts()):
                self.close()
                raise OSError(failure)

    def environment(self, outside: Mapping[str, str]) -> dict[str, str]:
        env = super().environment(outside) | {"TMPDIR": "/tmp", "TMP": "/tmp", "TEMP": "/tmp"}
        for variable, usual in (("XDG_CACHE_HOME", ".cache"), ("npm_config_cache", ".npm")):
            if Path(env.get(variable) or Path.home() / usual).resolve() not in self._caches:
                env[variable] = f"/tmp/{usual}"
        return env

    def wrap(
        self, argv: list[str], cwd: Path, env: Mapping[str, str], share: Callable[[bytes], int]
    ) -> tuple[list[str], Mapping[str, str], list[int]]:
        # The command's variables go by descriptor: nsenter and bwrap run outside, where an LD_PRELOAD must not apply.
        options = [*self._mounts(), "--chdir", str(cwd.resolve())]
        for name, value in env.items():
            options += ["--setenv", name, value]
        fd = share(b"".join(os.fsencode(option) + b"\0" for option in options))
        return [*self._network.enter, "--args", str(fd), "--", *argv], {}, [fd]

    def close(self) -> None:
        self._network.close()
        super().close()

    def _mounts(self) -> list[str]:
        rules: list[tuple[Path, Access | None]] = [*((cache, None) for cache in self._caches), *self.rules()]
        mounts, sealed = [*_SYSTEM], []
        for path, access in sorted(rules, key=lambda rule: len(rule[0].parts)):
            name = str(path)
            if access is None:  # a cache can be read as it is, and what a command writes there is thrown away
                mounts += ["--overlay-src", name, "--tmp-overlay", name]
            elif access in ("read", "write"):
                mounts += ["--bind" if access == "write" else "--ro-bind", name, name]
            elif access == "private":
                mounts += ["--bind", str(self.scratch / "tmp"), name] if path.name == "tmp" else ["--tmpfs", name]
            elif path.is_dir():
                mounts += ["--tmpfs", name]
                sealed += ["--remount-ro", name]
            else:
                mounts += ["--dev-bind", os.devnull, name]
        return mounts + sealed


def problem() -> str | None:
    try:
        with closing(_Network(Path.cwd())) as network:
            return network.attempt(_SYSTEM)
    except OSError as error:
        return str(error)


def _spared(path: Path, private: set[Path]) -> bool:
    """Whether it is inside a private folder, and is not a user's runtime folder full of sockets."""
    return not private.isdisjoint(path.parents) and path.parent != Path("/run/user")


def _refusal(said: str) -> str:
    return f"bubblewrap cannot run here, perhaps because user namespaces are turned off ({one_line(said, 200)})"

"""Installing the pinned peers, and keeping them off the network while they run."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

FOLDER = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tenon-peers"
PINNED = {
    "codex": "@openai/codex@0.177.3",
    "pi": "@earendil-works/pi-coding-agent@1.10.0",
    "aider": "aider-chat==0.86.2",
}
_NODE = ["nodejs=22", "ripgrep", "fd-find"]
_RUNTIMES = {"codex": _NODE, "pi": _NODE, "aider": ["python=3.12", "pip"]}


def programs(peer: str) -> Path:
    """The folder that holds the peer's command and its runtime."""
    return FOLDER / peer / "bin"


def install(peer: str) -> None:
    """Nothing of the peer runs here."""
    prefix, pinned = FOLDER / peer, PINNED[peer]
    stamp = prefix / "installed"
    if stamp.exists() and stamp.read_text() == pinned:
        return
    if not shutil.which("micromamba"):
        sys.exit(f"Installing {peer} needs micromamba on PATH. Or leave it out, with --agent.")
    print(f"Installing {pinned} into {prefix}", file=sys.stderr)
    subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", *_RUNTIMES[peer]], check=True)
    npm = ["npm", "install", "--silent", "--ignore-scripts", "--global", "--prefix", str(prefix)]
    command = ["python", "-m", "pip", "install", "--quiet"] if peer == "aider" else npm
    subprocess.run([*command, pinned], env=os.environ | {"PATH": f"{programs(peer)}:{os.environ['PATH']}"}, check=True)
    stamp.write_text(pinned)


def isolate() -> None:
    """Start this script again where loopback is the only network, and where no process outlives it."""
    if os.getpid() != 1:
        if missing := [program for program in ("unshare", "ip") if not shutil.which(program)]:
            sys.exit(f"Not on PATH: {', '.join(missing)}. They come with util-linux and iproute2.")
        namespaces = ["--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
        os.execvp("unshare", ["unshare", *namespaces, sys.executable, *sys.argv])
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    if os.path.exists("/proc/net/route") and Path("/proc/net/route").read_text().strip().count("\n"):
        sys.exit(f"This namespace has a route out, among {socket.if_nameindex()}; refusing to run a peer in it.")

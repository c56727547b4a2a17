"""Stand-ins for other programs, on a PATH that holds nothing else but the few tools that Tenon needs."""

import json
import shutil
import sys

_OPENING = """\
import json, os, sys, time
def emit(**event): print(json.dumps(event), flush=True)
with open({log!r}, "a") as log:
    print(json.dumps({{"name": {name!r}, "args": sys.argv[1:], "stdin": sys.stdin.read(), "env": dict(os.environ),
                      "cwd": os.getcwd(), "pid": os.getpid()}}), file=log)
"""


class StandIns:
    def __init__(self, folder, monkeypatch):
        self.folder, self._log = folder, folder / "calls.jsonl"
        folder.mkdir()
        self._log.touch()
        for tool in ("bash", "sh", "git", "ps", "rg"):
            if path := shutil.which(tool):
                (folder / tool).symlink_to(path)
        monkeypatch.setenv("PATH", str(folder))

    def add(self, name, script=""):
        """`script` is Python, with `emit(**event)` to print a line of JSON."""
        program = self.folder / name
        program.write_text(f"#!{sys.executable} -IS\n{_OPENING.format(log=str(self._log), name=name)}{script}\n")
        program.chmod(0o755)
        return program

    @property
    def calls(self):
        return [json.loads(line) for line in self._log.read_text().split("\n")[:-1]]

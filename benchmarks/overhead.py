"""What Tenon adds around the model, beside pinned peers, in one interleaved run against one loopback mock.

Linux only. It installs Tenon from this checkout, with no extras, and the peers through micromamba and npm.
Then it runs them all where loopback is the only network. Leave the machine idle meanwhile.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from statistics import mean, median

import peers
from contestants import Contestant, prepare
from instant_model import Mock
from undo import make_project

CHECKOUT = Path(__file__).resolve().parents[1]
RUN_SECONDS = 300
KEYS_SECONDS = 30
Figures = dict[str, dict[str, float]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agent", action="append", choices=("tenon", "codex", "pi"), help="default: all three")
    parser.add_argument("--rounds", type=int, default=5, help="each figure is the median of this many (default: 5)")
    parser.add_argument("--long-rounds", type=int, default=2, help="the same for the 500-step run (default: 2)")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another version of Tenon, to run as well")
    options = parser.parse_args()
    names = options.agent or ["tenon", "codex", "pi"]
    checkouts = {"tenon": CHECKOUT}
    if options.against:
        checkouts["tenon-other"] = options.against
        names.append("tenon-other")
    if os.getpid() != 1:
        for name in names:
            if name in checkouts:
                install_tenon(checkouts[name], peers.programs(name))
            else:
                peers.install(name)
    peers.isolate()

    samples: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, Mock() as mock:
        agents = [prepare(name, Path(folder), mock.url) for name in names]
        large = with_large_project(agents[0]) if names[0] == "tenon" else None
        for agent in agents:  # warm its home and the page cache
            run(agent, mock, echoes(1))
            takes_keys(agent)
        for round in range(options.rounds):
            for agent in agents:
                print(f"round {round + 1} of {options.rounds}: {agent.name}", file=sys.stderr)
                for figure, value in measure(agent, mock, long=round < options.long_rounds):
                    samples[figure][agent.name].append(value)
            if large:
                samples["large"]["tenon"].append(run(large, mock, []) / run(agents[0], mock, []))
    print(table({figure: {name: median(v) for name, v in by.items()} for figure, by in samples.items()}, names))


def install_tenon(checkout: Path, programs: Path) -> None:
    subprocess.run([sys.executable, "-m", "venv", "--clear", programs.parent], check=True)
    subprocess.run([programs / "pip", "install", "-q", "--disable-pip-version-check", checkout], check=True)
    subprocess.run([programs / "pip", "uninstall", "-qy", "pip", "setuptools"], check=True)  # as pipx leaves it


def with_large_project(agent: Contestant) -> Contestant:
    root = agent.project.with_name("large")
    make_project(root, 50_000)
    subprocess.run([sys.executable, "-m", "venv", root / ".venv"], check=True)
    return agent._replace(project=root)


def measure(agent: Contestant, mock: Mock, *, long: bool) -> Iterator[tuple[str, float]]:
    yield "start", run(agent, mock, echoes(50))
    yield "read", mean(steps(mock))
    yield "bytes", len(mock.first)
    run(agent, mock, [f"{command} | cat" for command in echoes(50)])
    yield "pipeline", mean(steps(mock))
    writes = [f"{command} | tee note.txt" for command in echoes(50)]
    run(agent, mock, writes)
    yield "write", mean(steps(mock))
    if agent.name.startswith("tenon"):
        run(agent, mock, writes, "--mode", "auto")
    yield "sandboxed", mean(steps(mock))
    yield "memory", peak_memory(agent, mock)
    yield "keys", takes_keys(agent)
    yield "install", int(subprocess.check_output(["du", "-sk", agent.installed]).split()[0]) * 1024 / 1e6
    if long:
        run(agent, mock, echoes(500))
        yield "growth", median(steps(mock)[450:]) / median(steps(mock)[25:75])
    if agent.name == "tenon":
        fresh = run(agent, mock, [])
        script = Path(__file__).with_name("long_conversation.py")
        run(agent, mock, [])
        subprocess.run(
            [peers.programs("tenon") / "python", script, "10000"], cwd=agent.project, env=agent.env, check=True
        )
        yield "resume", run(agent, mock, [], "--continue") / fresh
        assert mock.first.count(b"out-") >= 5000, "the conversation was not resumed"


def echoes(count: int) -> list[str]:
    """The output differs from the command's text, so that `finish` can tell that it ran."""
    return [f"echo out'-'{step}" for step in range(count)]


def steps(mock: Mock) -> list[float]:
    return [(later - earlier) * 1000 for earlier, later in pairwise(mock.arrivals)]


def run(agent: Contestant, mock: Mock, commands: Sequence[str], *flags: str) -> float:
    """Returns the milliseconds from the start to the first request."""
    mock.script(commands)
    began = time.perf_counter()
    finish(agent, start(agent, *flags), mock)
    return (mock.arrivals[0] - began) * 1000


def start(agent: Contestant, *flags: str) -> "subprocess.Popen[bytes]":
    with (agent.project.parent / "output").open("wb") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        return subprocess.Popen([*agent.headless, *flags], cwd=agent.project, env=agent.env, **streams)


def finish(agent: Contestant, process: "subprocess.Popen[bytes]", mock: Mock) -> None:
    ran = [] if process.wait(RUN_SECONDS) else [f"out-{n}".encode() in mock.last for n in range(len(mock.commands))]
    if process.returncode or not all(ran) or len(mock.arrivals) != len(mock.commands) + 1:
        sys.exit(f"{agent.name} did not run every step:\n{(agent.project.parent / 'output').read_text()[-2000:]}")


def peak_memory(agent: Contestant, mock: Mock) -> float:
    """Resident MiB, summed over every process that the agent started, even one that left its family."""
    mock.script(echoes(50))
    others, process, peak = _processes(), start(agent), 0
    while process.poll() is None:
        peak = max(peak, sum(map(_resident, _processes() - others)))
        time.sleep(0.005)
    finish(agent, process, mock)
    return peak / 2**20


def _processes() -> set[str]:
    return set(filter(str.isdigit, os.listdir("/proc")))


def _resident(pid: str) -> int:
    """Between vfork and exec a child shows its parent's memory, which is no more memory, so it counts as none."""
    with suppress(OSError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        forked_without_exec = int(fields[6]) & 0x40
        if not (
            forked_without_exec
            and Path(f"/proc/{pid}/statm").read_text() == Path(f"/proc/{fields[1]}/statm").read_text()
        ):
            return int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    return 0


def takes_keys(agent: Contestant) -> float:
    """Milliseconds until typed text shows on a tmux screen. Echo is off, so only the agent can have drawn it."""

    def tmux(*words: str) -> str:
        socket = agent.project.parent / "tmux"
        return subprocess.check_output(["tmux", "-S", socket, *words], cwd=agent.project, env=agent.env, text=True)

    script = f"stty -echo; echo ready; read -r _; exec {shlex.join(agent.interactive)}"
    tmux("new-session", "-d", "-x", "120", "-y", "40", "bash", "-c", script)
    try:
        while "ready" not in tmux("capture-pane", "-p"):
            time.sleep(0.01)
        began = time.perf_counter()
        tmux("send-keys", "Enter")
        while "zq" not in (screen := tmux("send-keys", "zq", ";", "capture-pane", "-p")):
            if time.perf_counter() - began > KEYS_SECONDS:
                sys.exit(f"{agent.name} took no keys:\n{screen}")
            time.sleep(0.01)
        return (time.perf_counter() - began) * 1000
    finally:
        tmux("kill-server")
        time.sleep(1)  # let it finish exiting before the next agent is timed


ROWS = (  # figure, label, the peers whose best is the yardstick, and the most that Tenon's figure or ratio may be
    ("start", "Start to first request, ms", ("codex",), 0.5),
    ("large", "The same at 50,000 files, against one file", (), 1.2),
    ("keys", "Start to a prompt that takes keys, ms", ("codex",), 0.75),
    ("read", "Per read-only shell step, ms", ("pi",), 0.5),
    ("pipeline", "The same for a pipeline, ms", ("pi",), 0.5),
    ("write", "Per shell step that writes a file, ms", ("pi",), 1),
    ("sandboxed", "The same with Tenon in its sandbox, ms", ("pi",), 1.5),
    ("growth", "Step 500 against step 50", (), 1.5),
    ("memory", "Peak memory over 50 steps, MiB", ("codex", "pi"), 0.5),
    ("bytes", "First request, bytes", (), 7000),
    ("resume", "Resuming 10,000 messages against a fresh start", (), 2),
    ("install", "Install, MB", (), 150),
)


def table(figures: Figures, names: Sequence[str]) -> str:
    lines = [["", *names, "Tenon's target", "Result"], ["---"] * (len(names) + 3)]
    for figure, label, against, most in ROWS:
        values, result = figures.get(figure, {}), ""
        if most and all(name in values for name in ("tenon", *against)):
            score = values["tenon"] / min((values[name] for name in against), default=1)
            result = (f"{score:.2f}, " if against else "") + ("met" if score <= most else "missed")
        target = f"{most:,} of {' and '.join(against)}" if against else f"{most:,}" if most else ""
        lines.append([label, *(_number(values[name]) if name in values else "" for name in names), target, result])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 3 else f"{value:.2f}"


if __name__ == "__main__":
    main()

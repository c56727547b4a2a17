"""A real Ray cluster. Ray listens on every interface, so the test runs where loopback is the only one."""

import fcntl
import json
import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile

import pytest

from tests.support.children import by_prompt, copies
from tests.support.processes import alive
from tests.support.project import wait_until
from tests.support.scripted import Reply, bash, write

NAMESPACES = "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
CONFIG = """
[permissions]
deny = ["Edit(sealed.txt)"]
[models."scripted"]
input_price = 0.0
output_price = 100.0
max_output = 1000
"""


@pytest.mark.system
@pytest.mark.timeout(300)
def test_a_batch_outlives_a_worker_on_one_budget(request):
    if [name for _, name in socket.if_nameindex()] != ["lo"] or os.getpid() != 1:
        argv = ["unshare", *NAMESPACES, sys.executable, "-m", "pytest", "-qm", "system", "--tb=short", __file__]
        inside = subprocess.run(argv, cwd=request.config.rootpath, capture_output=True, text=True)
        assert inside.returncode == 0, inside.stdout + inside.stderr
        return
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    scenario(*map(request.getfixturevalue, ("project", "model", "cluster", "tmp_path")))


@pytest.fixture
def cluster(project, monkeypatch, tmp_path):
    """A head that runs no task, and two workers with a Tenon home of their own."""
    from ray.cluster_utils import Cluster

    small = {"node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as short:  # A socket's path has few bytes.
        monkeypatch.setenv("RAY_TMPDIR", short)
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_health_check_period_ms", "500")
        with monkeypatch.context() as theirs:
            theirs.setenv("TENON_HOME", str(tmp_path / "theirs"))
            cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
            for _ in range(2):
                cluster.add_node(num_cpus=1, **small)
        yield cluster
        cluster.shutdown()


def scenario(project, model, cluster, tmp_path):
    project.config(CONFIG)
    project.write("a.txt", "old\n")
    tasks = [{"id": n, "prompt": f"Task {n}", "verify": "grep -q new a.txt"} for n in range(4)]
    project.write("../tasks.jsonl", "\n".join(map(json.dumps, tasks)))
    (started := tmp_path / "started").touch()
    held = bash(
        f"echo $RAY_RAYLET_PID $$ >> {started}; until test -f {tmp_path}/go; do sleep 0.1; done; echo new > a.txt"
    )
    model.otherwise = by_prompt({"Task": [[held, write("sealed.txt", "x")]]})

    def start(*flags):
        started.write_text("")
        command = "batch", "../tasks.jsonl", "--results", "../results.jsonl", "--ray", cluster.address, "--yolo"
        return project.spawn(*command, *flags, *project.model_flags)

    def at_work(batch):
        wait_until(lambda: batch.poll() is not None or len(started.read_text().splitlines()) == 2, 120)
        assert batch.poll() is None, batch.communicate()
        return dict(line.split() for line in started.read_text().splitlines())

    shells = at_work(batch := start())
    batch.send_signal(signal.SIGINT)
    assert batch.wait(60) == 130
    assert not any(map(alive, shells.values())) and not list(tmp_path.glob("theirs/copies/*"))

    batch = start("--budget", "5")
    shells = at_work(batch)
    assert len(shells) == 2, "each worker has a task"
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    wait_until(lambda: not all(map(alive, shells.values())), 60)  # A worker outlives its node by a moment.
    (tmp_path / "go").touch()
    out, err = batch.communicate(timeout=120)
    assert (batch.returncode, err.count("its worker died")) == (0, 1), err
    assert out.startswith("4 tasks: 4 verified; cost $0.0180"), "nine requests, one of them from the dead worker"
    lines = list(map(json.loads, project.read("../results.jsonl").splitlines()))
    assert sorted(line["id"] for line in lines) == ["0", "1", "2", "3"]
    assert all(line["patch"].endswith("-old\n+new\n") and "sealed" not in line["patch"] for line in lines)
    assert (project.read("a.txt"), copies(project)) == ("old\n", [])

    project.write("../tasks.jsonl", "\n".join(json.dumps({"id": n, "prompt": "Spend", "files": {}}) for n in range(9)))
    model.otherwise = Reply(["Done."], usage={"prompt_tokens": 10, "completion_tokens": 1000})
    model.requests.clear()
    out, err = (batch := start("--budget", "0.21")).communicate(timeout=120)
    assert (batch.returncode, len(model.requests)) == (5, 2), err
    assert "7 left, as the budget is spent" in out

import subprocess
import sys
from pathlib import Path

import pytest

from stress.__main__ import RUNS


@pytest.mark.parametrize("name", [pytest.param(n, marks=[pytest.mark.system] if n == "disks" else []) for n in RUNS])
def test_the_short_form_of_each_stress_run_passes(name):
    command = [sys.executable, "-m", "stress", name, "--short"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0 and "passed" in done.stdout, done.stdout + done.stderr

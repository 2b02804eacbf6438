import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(
    ("target", "rounds"), [("flow", 5000), ("skeleton", 5000), ("annotations", 1000)]
)
def test_mangled_input_gives_only_our_errors(target, rounds, tmp_path):
    command = [sys.executable, "-m", "tests.fuzzing", target, str(rounds)]
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    accepted = int(subprocess.check_output(command, cwd=tmp_path, env=env, timeout=600))
    assert 0.02 * rounds < accepted < 0.98 * rounds  # else it tests only one side

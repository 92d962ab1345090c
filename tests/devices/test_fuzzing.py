import re
import subprocess
import sys
from random import Random

import pytest

from ternedge import TernedgeError
from tools.cache import REPOSITORY
from tools.fuzzing.checkpoints import CheckpointTarget

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the fuzzer forks and reads /proc")


def python(*arguments):
    """A process of its own, as one that has run torch's threads should not fork."""
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=REPOSITORY, capture_output=True, text=True
    )


def test_mutated_models_are_refused_or_harmless(cases):
    files = [case.path for name, case in cases.items() if name != "transformer"]
    done = python("-m", "tools.fuzz", "models", *files, "--count", 60)
    assert done.returncode == 0, done.stdout + done.stderr
    refused, accepted = map(int, re.search(r"our library \| (\d+) \| (\d+)", done.stdout).groups())
    assert refused > 10 and accepted > 10


def test_mutated_checkpoints_are_refused_or_harmless(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.fuzzing.checkpoints.attempt_each", lambda attempts: attempts["fit"]())
    target, refusals = CheckpointTarget(tmp_path), 0
    for seed in range(100):
        content, resealed = target.mutate(Random(seed))
        (tmp_path / "mutant").write_bytes(content)
        try:
            assert target.examine(tmp_path / "mutant", resealed) == "accepted", seed
        except TernedgeError:
            refusals += 1
    assert 50 < refusals < 100


def test_the_harness_sees_a_crash_and_a_stray_exception():
    script = (
        "import os; from tools.fuzzing.isolation import attempt_each;"
        "print(*attempt_each({'a': os.abort, 'b': lambda: 1 / 0, 'c': lambda: None}).values(), sep='\\n')"
    )
    crash, stray, fine = python("-c", script).stdout.splitlines()
    assert crash.startswith("crash") and stray.startswith("ZeroDivisionError") and fine == "accepted"

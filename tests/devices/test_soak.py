import subprocess
import sys

import pytest

from tools.cache import REPOSITORY
from tools.soak import count_wrong_answers


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", ["digits.onnx", "residual CNN", "transformer"])
def test_eight_threads_on_one_session_give_the_single_thread_bits(cases, name, workers):
    assert count_wrong_answers(cases[name].path, calls=20, workers=workers) == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_is_flat(small_export):
    command = [sys.executable, "-m", "tools.soak", small_export[0], "--calls", "40000", "--loads", "100"]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

"""What it costs to load a model: time and memory, measured in a process that has done nothing else."""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from onnxruntime.datasets import get_example

from ternedge.errors import TernedgeError
from ternedge.runtime.runners import Loader, load_runner
from ternedge.runtime.timing import Arrays


@dataclass(frozen=True)
class Footprint:
    """Bytes are those added by loading and one run. They are None where the system has no /proc."""

    load_seconds: float
    resident_bytes: int | None
    peak_bytes: int | None


def measure_footprint(path: Path, loader: Loader, threads: int, arrays: Arrays) -> Footprint:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "inputs.npz")
        np.savez(inputs, *arrays)
        # Started in the package's parent, the child imports this same package and nothing of the user's.
        command = [sys.executable, "-m", __name__, str(path.resolve()), loader, str(threads), str(inputs)]
        done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
        raise TernedgeError(f"measuring the memory of {path} failed: {cause}")
    return Footprint(**json.loads(done.stdout))


def memory_bytes(field: Literal["VmRSS", "VmHWM", "VmSize"]) -> int | None:
    """This process's memory: resident now, resident at its highest, or mapped."""
    status = Path("/proc/self/status")
    return 1024 * int(status.read_text().partition(f"{field}:")[2].split()[0]) if status.exists() else None


def _measure_here(path: Path, loader: Loader, threads: int, arrays: Arrays) -> Footprint:
    # onnxruntime's own start-up, the same for every model, is not charged to this one.
    load_runner(Path(get_example("sigmoid.onnx")), "stock", 1)
    before = memory_bytes("VmRSS")
    start = time.perf_counter()
    runner = load_runner(path, loader, threads)
    seconds = time.perf_counter() - start
    runner(*arrays)
    resident, peak = memory_bytes("VmRSS"), memory_bytes("VmHWM")
    if before is None or resident is None or peak is None:
        return Footprint(seconds, None, None)
    return Footprint(seconds, resident - before, peak - before)


if __name__ == "__main__":
    _path, _loader, _threads, _inputs = sys.argv[1:]
    _arrays = list(np.load(_inputs).values())
    print(json.dumps(asdict(_measure_here(Path(_path), _loader, int(_threads), _arrays))))  # type: ignore[arg-type]

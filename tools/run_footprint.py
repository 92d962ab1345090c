"""Measure `ternedge run`: its start-up beside a bare Python, and its memory as the rows grow. Linux only.

python tools/run_footprint.py [--rows 1000000] [--only startup|memory]
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

MODEL = Path(__file__).parents[1] / "models" / "digits.onnx"
RUN = [sys.executable, "-m", "ternedge", "run", str(MODEL)]
BARE = [sys.executable, "-c", "import onnxruntime, numpy"]
CHUNK = np.random.default_rng(0).uniform(0, 16, (1000, 64)).astype(np.float32)
STARTS = 15


def measure(command):
    """Wall seconds, and peak resident megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def write_rows(path, rows):
    """A chunk at a time: a child's peak counts this process's memory too."""
    text = "".join(",".join(f"{value:.3f}" for value in row) + "\n" for row in CHUNK)
    with path.open("wb") as file:
        if path.suffix == ".npy":
            np.lib.format.write_array_header_1_0(
                file, {"descr": "<f4", "fortran_order": False, "shape": (rows, 64)}
            )
        for _ in range(rows // len(CHUNK)):
            file.write(CHUNK.tobytes() if path.suffix == ".npy" else text.encode())


def report_startup(folder):
    np.save(folder / "row.npy", CHUNK[:1])
    pairs = [(measure(BARE)[0], measure([*RUN, str(folder / "row.npy")])[0]) for _ in range(STARTS)]
    bare, ours = map(statistics.median, zip(*pairs, strict=True))
    print(f"one row: {ours:.3f} s; importing onnxruntime and numpy: {bare:.3f} s; {ours / bare:.2f}x")


def report_memory(folder, most):
    for path in (folder / "rows.npy", folder / "rows.csv"):
        for rows in (most // 100, most):
            write_rows(path, rows)
            seconds, peak = measure([*RUN, str(path)])
            size = path.stat().st_size / 1e6
            print(f"{path.suffix} of {rows:>9,} rows ({size:3.0f} MB): {seconds:5.1f} s, peak {peak:.0f} MB")
        path.unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="a multiple of 100,000")
    parser.add_argument("--only", choices=["startup", "memory"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        if options.only != "memory":
            report_startup(Path(name))
        if options.only != "startup":
            report_memory(Path(name), options.rows)

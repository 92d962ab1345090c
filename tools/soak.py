"""Show that memory stays flat and that threads agree: `python -m tools.soak [MODEL...]`."""

import argparse
import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import ternedge as te
from ternedge.parity.recording import as_arrays
from ternedge.runtime.calls import synthetic_calls
from ternedge.runtime.footprint import memory_bytes
from tools.cache import REPOSITORY
from tools.pages import markdown_table

MOST_GROWTH = 2**20  # bytes: one a call over a million calls, or a kilobyte a load over a thousand loads


def measure_growth(action: Callable[[], object], times: int) -> int:
    """The resident bytes that `times` repeats add, after a tenth as many have let the allocator settle."""
    readings = []
    for repeats in (times // 10, times):
        for _ in range(repeats):
            action()
        gc.collect()
        readings.append(memory_bytes("VmRSS"))
    return readings[1] - readings[0]


def count_wrong_answers(path: Path, calls: int, workers: int) -> int:
    """Eight threads share a session with `workers` threads of its own, and mix batch sizes."""
    alone, shared = te.load(path), te.load(path, threads=workers)
    inputs = [arrays for batch in (1, 3, 40) for arrays in synthetic_calls(alone.manifest, batch)[:8]]
    expected = [[y.tobytes() for y in as_arrays(alone.run(*arrays))] for arrays in inputs]

    def count(thread: int) -> int:
        turns = ((thread + 7 * call) % len(inputs) for call in range(calls))
        return sum([y.tobytes() for y in as_arrays(shared.run(*inputs[i]))] != expected[i] for i in turns)

    with ThreadPoolExecutor(8) as pool:
        return sum(pool.map(count, range(8)))


def soak(path: Path, calls: int, loads: int) -> tuple[int, int, int]:
    session = te.load(path)
    arrays = synthetic_calls(session.manifest, 1)[0]
    return (
        measure_growth(lambda: session.run(*arrays), calls),
        measure_growth(lambda: te.load(path).run(*arrays), loads),
        sum(count_wrong_answers(path, calls // 500, workers) for workers in (1, 2)),
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(REPOSITORY.glob("models/*.onnx")))
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--loads", type=int, default=1000)
    arguments = parser.parse_args()
    found = {path.name: soak(path, arguments.calls, arguments.loads) for path in arguments.files}
    header = (
        f"bytes over {arguments.calls:,} calls",
        f"bytes over {arguments.loads:,} loads",
        "wrong on 8 threads",
    )
    print(markdown_table(("model", *header), [(name, *row) for name, row in found.items()]))
    return 0 if found and all(max(row[:2]) <= MOST_GROWTH and not row[2] for row in found.values()) else 3


if __name__ == "__main__":
    sys.exit(main())

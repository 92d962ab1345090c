"""Time training, finalizing, export and verify at the usual size and at ten times that, three ways.

`python -m tools.scaling` exits with 3 if a step grows faster than its work. Times are CPU seconds.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

import ternedge as te
from tools.benchmarks.workloads import mlp
from tools.pages import fill_sections, markdown_table

ROWS = 6000
SIZES = {
    "784-512-512-10, 6,000 rows": ((784, 512, 512, 10), ROWS),
    "ten times the rows": ((784, 512, 512, 10), 10 * ROWS),
    "ten times the weights, wider": ((784, 2220, 2220, 10), ROWS),
    "ten times the weights, deeper": ((784, *[512] * 25, 10), ROWS),
}
MOST_GROWTH = 12.5  # a quarter more than the work, for weights that no longer fit in cache


def time_steps(widths: tuple[int, ...], rows: int, path: Path) -> dict[str, float]:
    times = {}

    def timed(name: str, step: Callable[[], Any]) -> Any:
        start = time.process_time()
        result = step()
        times[name] = time.process_time() - start
        return result

    model = te.ternarize(mlp("", *widths).build())
    x, y = torch.rand(rows, widths[0]), torch.arange(rows) % widths[-1]
    timed("one epoch", lambda: te.fit(model, (x, y), epochs=1, device="cpu", progress=False))
    frozen = timed("finalize", lambda: te.finalize(model, x[: rows // 10]))
    timed("export", lambda: te.export(frozen, x[:2], path))
    if not timed("verify", lambda: te.verify(path, frozen, x[: rows // 10])).ok:
        sys.exit(f"the file of {widths} does not verify")
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--publish", action="store_true", help="write the table of docs/benchmarks.md")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        time_steps((8, 8, 8), 64, path)  # the first use of each step imports much of torch
        times = [time_steps(*size, path) for size in SIZES.values()]
    usual = times[0]
    rows = [[f"{usual[step]:.2f} s" for step in usual]]
    rows += [
        [f"{found[step]:.2f} s ({found[step] / usual[step]:.1f}x)" for step in usual] for found in times[1:]
    ]
    table = markdown_table(("size", *usual), [(name, *row) for name, row in zip(SIZES, rows, strict=True)])
    print(table)
    if arguments.publish:
        fill_sections("docs/benchmarks.md", {"scaling": table})
    return 3 if any(found[step] > MOST_GROWTH * usual[step] for found in times for step in usual) else 0


if __name__ == "__main__":
    sys.exit(main())

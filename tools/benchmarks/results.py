"""Everything that one run of the benchmark measured, and the floors that it missed."""

import platform
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import onnxruntime

from ternedge.runtime.bench_report import OURS
from ternedge.runtime.library import instruction_set
from ternedge.runtime.twins import FLOAT
from tools.benchmarks.cliffs import MOST_STEP, Shape
from tools.benchmarks.grid import MOST_BODY_TIME, Cell
from tools.benchmarks.limits import byte_product_rate, read_rate, trit_product_rate
from tools.benchmarks.loading import MOST_BITS, Load
from tools.benchmarks.workloads import NAMED


@dataclass
class Results:
    machine: str
    cells: list[Cell] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)
    shapes: list[Shape] = field(default_factory=list)

    def misses(self) -> Iterator[str]:
        named = {workload.name: workload for workload in NAMED}
        for cell in sorted(self.cells, key=lambda cell: cell.ratio / cell.floor):
            threads = f"{cell.threads} thread{'s' * (cell.threads > 1)}"
            where = f"{cell.workload}, {cell.mode}, batch {cell.batch}, {threads}"
            workload = named.get(cell.workload)
            if cell.verdict == "MISSED":
                yield f"{where}: {cell.ratio:.2f}x best stock, under {cell.floor:g}x"
            if workload and workload.must_beat_float and cell.float_ratio < 1:
                yield f"{where}: slower than float32"
            held = workload and cell.threads == 1 and (cell.mode, cell.batch) in workload.body_cells
            if held and cell.body_time > MOST_BODY_TIME:
                yield f"{where}, no library: {cell.body_time:.2f}x the time of static int8"
        for ours in (load for load in self.loads if load.name == OURS):
            twins = [load for load in self.loads if not load.name.startswith((OURS, FLOAT))]
            if ours.bits > MOST_BITS:
                yield f"memory: {ours.bits:.1f} bits a weight, over {MOST_BITS}"
            if ours.footprint.load_seconds > min(twin.footprint.load_seconds for twin in twins):
                yield "loading: slower than an int8 twin"
        for shape in self.shapes:
            if shape.step > MOST_STEP:
                yield f"Linear({shape.inputs}, {shape.outputs}): {shape.step:.2f}x the time of a larger layer"


def describe_machine() -> str:
    info = Path("/proc/cpuinfo")
    facts = dict(re.findall(r"^(.+?)\s*: (.+)$", info.read_text(), re.M)) if info.exists() else {}
    cpu = facts.get("model name", platform.machine())
    cpu += f" (family {facts['cpu family']}, model {facts['model']})" if "cpu family" in facts else ""
    reads = ", ".join(
        f"{read_rate(int(size * 2**20)) / 1e9:.0f} GB/s from {size:g} MB" for size in (0.5, 16, 256)
    )
    return (
        f"{cpu}, {instruction_set() or 'no'} kernels, onnxruntime {onnxruntime.__version__}.\n"
        f"One core reads {reads},\nand does {byte_product_rate() / 1e9:,.0f} billion 8-bit products "
        f"or {trit_product_rate() / 1e9:,.0f} billion ternary ones a second."
    )

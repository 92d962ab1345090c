"""Time whole models against float32 and onnxruntime's best: `python -m tools.benchmark`.

Exits with 3 if a floor is missed. The first run makes the model files, which takes a few minutes more.
"""

import argparse
import dataclasses
import sys

import msgspec

from tools.benchmarks import cliffs, tables
from tools.benchmarks.grid import time_cells
from tools.benchmarks.loading import measure_loads
from tools.benchmarks.model_files import FOLDER, export_ours, stock_files
from tools.benchmarks.results import Results, describe_machine
from tools.benchmarks.workloads import GRID, LARGE, MODES, NAMED, Workload
from tools.cache import REPOSITORY
from tools.pages import fill_sections

_FILTERS = ("model", "width", "mode", "batch", "threads")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*(workload.name for workload in NAMED), "mlp", "loading", "shapes"]
    parser.add_argument("--model", nargs="+", choices=names, help="mlp is the grid of widths")
    parser.add_argument("--width", nargs="+", type=int, choices=[workload.width for workload in GRID])
    parser.add_argument("--mode", nargs="+", choices=MODES)
    parser.add_argument("--batch", nargs="+", type=int)
    parser.add_argument("--threads", nargs="+", type=int)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each runner in each cell")
    parser.add_argument("--bodies", action="store_true", help="time every cell without the library too")
    parser.add_argument("--keep", action="store_true", help="reuse files that an older exporter wrote")
    parser.add_argument("--prepare", action="store_true", help="make the model files and time nothing")
    parser.add_argument("--publish", action="store_true", help="write docs/benchmarks.md and the chart")
    arguments = parser.parse_args()
    if arguments.publish and any(getattr(arguments, name) for name in _FILTERS):
        parser.error("--publish needs the whole grid")
    arguments.model = arguments.model or ([] if arguments.width else names)
    return arguments


def choose_workloads(arguments: argparse.Namespace) -> list[Workload]:
    chosen = [workload for workload in NAMED if workload.name in arguments.model]
    chosen += [
        w for w in GRID if (w.width in arguments.width if arguments.width else "mlp" in arguments.model)
    ]
    narrowed = [
        dataclasses.replace(
            workload,
            modes=tuple(mode for mode in workload.modes if mode in (arguments.mode or MODES)),
            batches=arguments.batch or workload.batches,
            threads=arguments.threads or workload.threads,
        )
        for workload in chosen
    ]
    return [workload for workload in narrowed if workload.modes]


def publish(results: Results) -> None:
    from tools.benchmarks.chart import draw_chart

    fill_sections("docs/benchmarks.md", tables.page_sections(results))
    draw_chart(results, REPOSITORY / "docs/images/speed.png")


def main() -> int:
    arguments = parse_arguments()
    workloads = choose_workloads(arguments)
    with_stock = workloads + [LARGE] * ("loading" in arguments.model)
    for workload in with_stock:
        stock_files(workload)
    for workload in with_stock + cliffs.LAYERS * ("shapes" in arguments.model):
        for mode in workload.modes:
            export_ours(workload, mode, arguments.keep)
    if arguments.prepare:
        return 0

    results = Results(describe_machine())
    print(results.machine, tables.HEADING, sep="\n\n")
    for workload in workloads:
        for cell in time_cells(workload, arguments.seconds, arguments.bodies):
            results.cells.append(cell)
            print(tables.cell_line(cell), flush=True)
    if "loading" in arguments.model:
        results.loads = measure_loads()
        print("", tables.load_table(results.loads), sep="\n")
    if "shapes" in arguments.model:
        results.shapes = cliffs.time_shapes(arguments.seconds)
        print("", tables.shape_table(results.shapes), sep="\n")
    (FOLDER / "results.json").write_bytes(msgspec.json.encode(results))
    if arguments.publish:
        publish(results)
    misses = list(results.misses())
    print("", *(misses or ["every floor is met"]), sep="\n")
    return 3 if misses else 0


if __name__ == "__main__":
    sys.exit(main())

"""The results as lines for the terminal and as the tables of docs/benchmarks.md."""

from collections import Counter

from ternedge.runtime.bench_report import format_bytes
from ternedge.runtime.timing import format_seconds
from ternedge.runtime.twins import FLOAT, STATIC
from tools.benchmarks.cliffs import Shape
from tools.benchmarks.grid import Cell
from tools.benchmarks.loading import Load
from tools.benchmarks.results import Results
from tools.benchmarks.workloads import BATCHES, GRID, MODES, NAMED, THREADS
from tools.pages import markdown_table

_LINE = "{:<15}{:<8}{:>5}{:>4}{:>10}{:>10}{:>10}  {:<13}{:>6}{:>6}{:>5}  {:<7}{:>16}  {}"
HEADING = _LINE.format(
    *("model", "mode", "batch", "thr", "ours", "float32", "stock", "which"),
    *("ratio", "floor", "aim", "", "of limit", "no library / static int8"),
)


def cell_line(cell: Cell) -> str:
    times = map(format_seconds, (cell.ours, cell.stock[FLOAT], cell.stock[cell.best_stock]))
    return _LINE.format(
        *(cell.workload, cell.mode, cell.batch, cell.threads, *times, cell.best_stock),
        *(f"{cell.ratio:.2f}", cell.floor, cell.aim, cell.verdict, _share(cell)),
        "" if cell.body_time is None else f"{cell.body_time:.2f}",
    ).rstrip()


def load_table(loads: list[Load]) -> str:
    rows = [
        (
            *(load.name, format_bytes(load.file_bytes), format_seconds(load.footprint.load_seconds)),
            *(
                format_bytes(load.footprint.resident_bytes),
                f"{load.bits:.1f}",
                format_bytes(load.footprint.peak_bytes),
            ),
        )
        for load in loads
    ]
    return markdown_table(("", "file", "load", "resident", "bits a weight", "peak"), rows)


def shape_table(shapes: list[Shape]) -> str:
    rows: dict[int, list[str]] = {}
    for shape in shapes:
        rows.setdefault(shape.inputs, []).append(format_seconds(shape.seconds))
    outputs = dict.fromkeys(f"{shape.outputs} outputs" for shape in shapes)
    return markdown_table(("inputs", *outputs), [(inputs, *times) for inputs, times in rows.items()])


def page_sections(results: Results) -> dict[str, str]:
    cells = {(cell.workload, cell.mode, cell.batch, cell.threads): cell for cell in results.cells}
    named = [cell for cell in results.cells if cell.workload in {w.name for w in NAMED} and cell.threads == 1]
    verdicts = Counter(cell.verdict for cell in results.cells)
    tally = (
        f"Of {len(cells)} cells, {verdicts['aim']} reach their aim, {verdicts['floor']} more reach their "
        f"floor and {verdicts['MISSED']} fall short."
    )
    return {
        "machine": results.machine,
        "models": _model_table(named, cells),
        "widths": "\n\n".join(_width_table(mode, cells) for mode in MODES),
        "limits": _limit_table(cells),
        "bodies": _body_table(named),
        "loading": load_table(results.loads),
        "shapes": shape_table(results.shapes),
        "floors": "\n".join([tally, "", *(f"- {miss}" for miss in results.misses())]).rstrip(),
    }


def _share(cell: Cell) -> str:
    return f"{cell.limit.seconds / cell.ours:.0%} {cell.limit.resource}" if cell.limit else ""


def _ratio(cell: Cell) -> str:
    return {"aim": "**{:.2f}**", "floor": "{:.2f}", "MISSED": "*{:.2f}*"}[cell.verdict].format(cell.ratio)


def _model_table(named: list[Cell], cells: dict[tuple, Cell]) -> str:
    header = (
        "model",
        "activations",
        "best stock",
        "batch",
        "float32",
        "stock",
        "ternedge",
        "ratio",
        "floor",
        "two threads",
    )
    rows = [
        (
            *(cell.workload, cell.mode, cell.best_stock, cell.batch),
            *map(format_seconds, (cell.stock[FLOAT], cell.stock[cell.best_stock], cell.ours)),
            *(_ratio(cell), cell.floor, _ratio(cells[cell.workload, cell.mode, cell.batch, 2])),
        )
        for cell in named
    ]
    return markdown_table(header, rows, left=3)


def _width_table(mode: str, cells: dict[tuple, Cell]) -> str:
    rows = [
        (
            workload.file_stem,
            *(" / ".join(_ratio(cells[workload.name, mode, batch, n]) for n in THREADS) for batch in BATCHES),
        )
        for workload in GRID
    ]
    return markdown_table((f'`"{mode}"`', *(f"batch {batch}" for batch in BATCHES)), rows)


def _limit_table(cells: dict[tuple, Cell]) -> str:
    columns = [(mode, batch) for mode in MODES[:2] for batch in (1, 8, 256)]
    rows = [
        (w.width, *(_share(cells[w.name, mode, batch, 1]) for mode, batch in columns))
        for w in GRID
        if w.width >= 512
    ]
    return markdown_table(("width", *(f"{mode}, batch {batch}" for mode, batch in columns)), rows)


def _body_table(named: list[Cell]) -> str:
    rows = [
        (
            cell.workload,
            cell.mode,
            cell.batch,
            *map(format_seconds, (cell.stock[STATIC], cell.bodies)),
            f"{cell.body_time:.2f}",
        )
        for cell in named
        if cell.bodies
    ]
    return markdown_table(
        ("model", "activations", "batch", "static int8", "ternedge", "time ratio"), rows, left=2
    )

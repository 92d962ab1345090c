"""The README's chart: speed beside onnxruntime's best, model by model."""

from pathlib import Path

from matplotlib.figure import Figure

from ternedge.files import replacing
from ternedge.runtime.timing import format_seconds
from ternedge.runtime.twins import FLOAT
from tools.benchmarks.results import Results

_SHOWN = {
    ("fashion-mlp", "int8", 1): "Fashion-MNIST MLP\nbatch 1",
    ("square-mlp", "int8", 1): "MLP, 2048 wide\nbatch 1",
    ("square-mlp", "int8", 256): "MLP, 2048 wide\nbatch 256",
    ("funnel-mlp", "ternary", 256): "MLP, 2048 wide, ternary\nactivations, batch 256",
    ("fashion-cnn", "int8", 1): "Fashion-MNIST CNN\nbatch 1",
    ("resnet50", "int8", 1): "ResNet-50\nbatch 1",
    ("resnet50", "ternary", 1): "ResNet-50, ternary\nactivations, batch 1",
    ("distilbert-16", "dynamic", 1): "DistilBERT\n16 tokens",
    ("distilbert-128", "dynamic", 1): "DistilBERT\n128 tokens",
}
_COLOURS = {
    "float32": "#d4d7dc",
    "onnxruntime's best of int8, 4-bit and 2-bit": "#8b929c",
    "ternedge": "#1565c0",
}


def draw_chart(results: Results, path: Path) -> None:
    found = {(cell.workload, cell.mode, cell.batch): cell for cell in results.cells if cell.threads == 1}
    cells = [found[key] for key in _SHOWN]
    figure = Figure(figsize=(8, 6.4), layout="constrained")
    axes = figure.subplots()
    series = zip(
        *((cell.stock[FLOAT], cell.stock[cell.best_stock], cell.ours) for cell in cells), strict=True
    )
    for place, ((name, colour), times) in enumerate(zip(_COLOURS.items(), series, strict=True)):
        speeds = [cell.stock[cell.best_stock] / time for cell, time in zip(cells, times, strict=True)]
        bars = axes.barh(
            [row + 0.27 * (place - 1) for row in range(len(cells))], speeds, 0.26, color=colour, label=name
        )
        labels = [format_seconds(time).replace("us", "\N{MICRO SIGN}s") for time in times]
        if name == "ternedge":
            labels = [
                f"{label}   {speed:.1f}\N{MULTIPLICATION SIGN}"
                for label, speed in zip(labels, speeds, strict=True)
            ]
        axes.bar_label(bars, labels, padding=4, fontsize=8, fontweight="bold" if name == "ternedge" else None)
    axes.set_yticks(range(len(cells)), _SHOWN.values(), fontsize=9)
    axes.tick_params(left=False)
    axes.margins(x=0.16, y=0.02)
    axes.invert_yaxis()
    axes.set_xlabel("speed, as a multiple of onnxruntime's best (one thread; labels give the time of a call)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9)
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130)

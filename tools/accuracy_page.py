"""Write the Fashion-MNIST table and plot of docs/accuracy.md: `python -m tools.accuracy_page runs/results.jsonl`."""

import json
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from ternedge.files import replacing
from tools.cache import REPOSITORY
from tools.pages import fill_sections, markdown_table

STYLES = {  # label, colour, marker
    "float": ("float32", "#555555", "s"),
    "stock": ("onnxruntime static int8", "#8b929c", "D"),
    "tuned": ("ternary, fine-tuned from float", "#1565c0", "o"),
    "int8": ("ternary, from scratch", "#009e73", "^"),
    "ternary": ("ternary, from scratch, three-level activations", "#e69f00", "v"),
}


def main(results: Path) -> None:
    runs = {
        (run["model"], run["mode"], run["seed"]): run
        for run in map(json.loads, results.read_text().splitlines())
    }
    figure, rows = Figure(figsize=(9, 4), layout="constrained"), []
    for axes, model in zip(figure.subplots(1, 2), ("mlp", "cnn"), strict=True):
        for mode, (label, colour, marker) in STYLES.items():
            if not (seeds := [run for key, run in sorted(runs.items()) if key[:2] == (model, mode)]):
                continue
            scores, size = np.array([run["accuracy"] for run in seeds]), max(run["bytes"] for run in seeds)
            spread = [[max(scores.mean() - scores.min(), 0)], [max(scores.max() - scores.mean(), 0)]]
            axes.errorbar(size / 1000, scores.mean(), spread, fmt=marker, c=colour, label=label, capsize=3)
            moves = [abs(run["accuracy"] - run["trained"]) for run in seeds if mode not in ("float", "stock")]
            each, moved = ", ".join(f"{score:.2f}" for score in scores), f"{max(moves):.2f}" if moves else ""
            rows.append((model.upper(), label, f"**{scores.mean():.2f}**", each, moved, f"{size:,}"))
        axes.set(
            title=f"Fashion-MNIST {model.upper()}", xscale="log", xlabel="file, kB", ylabel="test accuracy, %"
        )
        axes.set_xticks((100, 300, 1000, 3000), ("100", "300", "1,000", "3,000"))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
    )
    with replacing(REPOSITORY / "docs/images/accuracy.png") as draft:
        figure.savefig(draft, dpi=110)
    header = ("model", "weights", "accuracy %", "by seed", "moved by finalizing", "file bytes")
    fill_sections("docs/accuracy.md", {"fashion": markdown_table(header, rows, left=2)})


if __name__ == "__main__":
    main(Path(sys.argv[1]))

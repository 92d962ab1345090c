"""Time one decision of a ternary K-head at d=768 against the float head on onnxruntime.

python tools/khead_speed.py
"""

import tempfile
from pathlib import Path

import numpy as np
import torch

import ternedge as te
from ternedge.khead.head import HIDDEN, seeded_head
from ternedge.runtime.runners import load_runner
from ternedge.runtime.timing import format_seconds, race
from ternedge.tables import aligned

WIDTH = 768
HIDDEN_WIDTHS = (HIDDEN, 2 * HIDDEN, 4 * HIDDEN)
SECONDS = 0.5


def exported(folder: Path, hidden: int, ternary: bool, states: np.ndarray) -> Path:
    head, path = seeded_head(WIDTH, hidden, te.K_CHOICES, ternary, seed=0), folder / f"{ternary}.onnx"
    head.standardize(torch.from_numpy(states))
    te.export(head, path=path)
    return path


def measure(folder: Path, hidden: int) -> list[str]:
    states = np.random.default_rng(0).normal(1, 2, (256, WIDTH)).astype(np.float32)
    ternary, floating = (exported(folder, hidden, kind, states) for kind in (True, False))
    runners = {
        "ternary": te.load(ternary).run,
        "bare": load_runner(floating, "stock", 1),
        "loaded": te.load(floating, kernels=False).run,
    }
    times = race(runners, [(state[None],) for state in states], SECONDS)
    medians = [times[name].median for name in runners]
    sizes = [f"{path.stat().st_size:,}" for path in (ternary, floating)]
    return [
        str(hidden),
        *map(format_seconds, medians),
        *(f"{medians[0] / each:.2f}" for each in medians[1:]),
        *sizes,
    ]


if __name__ == "__main__":
    heading = [
        "hidden",
        "ternary",
        "float, bare",
        "float, te.load",
        "ratio, bare",
        "ratio, te.load",
        "ternary bytes",
        "float bytes",
    ]
    with tempfile.TemporaryDirectory() as scratch:
        print(aligned([heading, *(measure(Path(scratch), hidden) for hidden in HIDDEN_WIDTHS)], ">" * 8))

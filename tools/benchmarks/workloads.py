"""The models that the benchmark times, their inputs, and the ratio that each cell must reach."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from ternedge.runtime.timing import Arrays

MODES = ("int8", "ternary", "dynamic")
BATCHES = (1, 2, 3, 8, 33, 256)
THREADS = (1, 2)
WIDTHS = (64, 255, 512, 1024, 2048, 3001, 4096, 8192)

Target = tuple[float, float]  # a floor and an aim
ANY_CELL: Target = (0.95, 1.5)


@dataclass(frozen=True)
class Workload:
    """`model` names a function of `tools.architectures`, or gives the widths of an MLP.

    `targets` and `body_cells` are keyed by (mode, batch) and hold on one thread. In a body cell, the
    file is also timed without the kernel library.
    """

    name: str
    model: str | tuple[int, ...]
    row: tuple[int, ...]
    inputs: str = "normal"
    modes: tuple[str, ...] = MODES
    batches: tuple[int, ...] = BATCHES
    threads: tuple[int, ...] = THREADS
    targets: dict[tuple[str, int], Target] = field(default_factory=dict)
    body_cells: tuple[tuple[str, int], ...] = ()
    must_beat_float: bool = False

    @property
    def width(self) -> int:
        return 0 if isinstance(self.model, str) else self.model[1]

    @property
    def file_stem(self) -> str:
        return self.model if isinstance(self.model, str) else "-".join(map(str, self.model))

    def target(self, mode: str, batch: int, threads: int) -> Target:
        return self.targets.get((mode, batch), ANY_CELL) if threads == 1 else ANY_CELL

    def sample(self, batch: int, seed: int) -> Arrays:
        random, shape = np.random.default_rng(seed), (batch, *self.row)
        if self.inputs == "tokens":
            return random.integers(1000, 30000, shape), np.ones(shape, np.int64)
        values = random.standard_normal(shape, np.float32)
        return (values.clip(0, 1) if self.inputs == "pixels" else values,)  # half black, as Fashion-MNIST is

    def build(self) -> Any:
        """The float torch module, with seeded random weights."""
        import torch
        from torch import nn

        from tools import architectures

        def convolutions(*layers: nn.Module) -> nn.Module:
            return nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])

        torch.manual_seed(0)
        if not isinstance(self.model, str):
            shapes = list(pairwise(self.model))
            hidden = [(nn.Linear(*shape), nn.BatchNorm1d(shape[1]), nn.ReLU()) for shape in shapes[:-1]]
            return nn.Sequential(*[part for block in hidden for part in block], nn.Linear(*shapes[-1]))
        builders: dict[str, Callable[[], nn.Module]] = {
            "fashion_cnn": architectures.fashion_cnn,
            "resnet50": lambda: architectures.resnet50(pretrained=False),
            "distilbert": lambda: architectures.distilbert(pretrained=False),
            "strided": lambda: convolutions(*(nn.Conv2d(16 if i else 3, 16, 3, 2, 1) for i in range(5))),
            "signal": lambda: convolutions(nn.Conv1d(64, 64, 7)),
        }
        return builders[self.model]()


def mlp(
    name: str, *widths: int, targets: dict[tuple[str, int], Target] | None = None, **rest: Any
) -> Workload:
    """An MLP with the targets that its shape earns it, and any others given."""
    sizes = [inputs * outputs for inputs, outputs in pairwise(widths)]
    width, large = widths[1], [batch for batch in BATCHES if batch >= 8]
    earned: dict[tuple[str, int], Target] = {}
    if width >= 2048:
        earned |= dict.fromkeys([("int8", 1), ("dynamic", 1)], (2, 3))
    if width >= 1024 and sizes[0] <= 0.05 * sum(sizes):
        earned |= {("ternary", batch): (2.5, 4) for batch in large}
    if width >= 512:
        earned |= {("int8", batch): (1.1, 2) for batch in large}
    return Workload(name, widths, widths[:1], targets=earned | (targets or {}), **rest)


def _grid_widths(width: int) -> tuple[int, ...]:
    return (256, width, width, 10) if width > 4096 else (max(width // 16, 16), width, width, width, 10)


_WHOLE_MODEL: Target = (1.1, 2)
_ENDS = (1, 256)
GRID = tuple(mlp(f"mlp-{width}", *_grid_widths(width)) for width in WIDTHS)
NAMED = (
    mlp(
        "fashion-mlp",
        *(784, 512, 512, 10),
        inputs="pixels",
        targets={(mode, 1): (1.5, 2) for mode in MODES},
        batches=_ENDS,
    ),
    mlp("square-mlp", 2048, 2048, 2048, 2048, 10, modes=("int8",), batches=_ENDS, body_cells=(("int8", 1),)),
    mlp(
        "funnel-mlp",
        *(256, 2048, 2048, 2048, 10),
        modes=("ternary",),
        batches=_ENDS,
        targets={("ternary", 256): (2, 4)},
        body_cells=(("ternary", 256),),
    ),
    Workload(
        "fashion-cnn",
        "fashion_cnn",
        (1, 28, 28),
        "pixels",
        ("int8", "ternary"),
        _ENDS,
        targets={(mode, batch): _WHOLE_MODEL for mode in MODES for batch in _ENDS},
        body_cells=(("int8", 1), ("int8", 256)),
    ),
    Workload(
        "resnet50",
        "resnet50",
        (3, 224, 224),
        modes=("int8", "ternary"),
        batches=(1,),
        targets={("int8", 1): _WHOLE_MODEL, ("ternary", 1): (1.7, 2.5)},
    ),
    *(
        Workload(
            f"distilbert-{tokens}",
            "distilbert",
            (tokens,),
            "tokens",
            ("dynamic",),
            (1,),
            targets={("dynamic", 1): _WHOLE_MODEL},
        )
        for tokens in (16, 128)
    ),
    *(
        Workload(f"{model}-conv", model, row, modes=("int8",), batches=(1,), must_beat_float=True)
        for model, row in (("strided", (3, 224, 224)), ("signal", (64, 4096)))
    ),
)
LARGE = mlp("four-4096", *[4096] * 5, modes=("int8",))

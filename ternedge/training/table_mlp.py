"""A ready-made network for tables: raw columns in, scaled and encoded inside the graph."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from ternedge.training.scaling import ColumnScaling

_DROPOUT = 0.1
_STEPS = 2000
_DECAY = 800
_HOT = 2.0  # about as far from zero as a scaled number strays


class TableEncoding(nn.Module):
    """Scales the columns of numbers, and spreads each column of category numbers over one input per category.

    `categories` gives the count of categories for each such column's position.
    """

    numeric: Tensor
    sources: Tensor
    codes: Tensor

    def __init__(self, x: Tensor, categories: Mapping[int, int]) -> None:
        super().__init__()
        numeric = [column for column in range(x.shape[1]) if column not in categories]
        pairs = [(column, code) for column, count in categories.items() for code in range(count)]
        self.width = len(numeric) + len(pairs)
        self.scaling = ColumnScaling(x[:, numeric]) if numeric else None
        self.register_buffer("numeric", torch.tensor(numeric, dtype=torch.int64))
        self.register_buffer("sources", torch.tensor([column for column, _ in pairs], dtype=torch.int64))
        self.register_buffer("codes", torch.tensor([code for _, code in pairs], dtype=torch.float32))

    def forward(self, x: Tensor) -> Tensor:
        if self.scaling is not None and not len(self.codes):
            return self.scaling(x.flatten(1))
        hot = (x.index_select(1, self.sources) == self.codes).float() * _HOT
        if self.scaling is None:
            return hot
        return torch.cat([self.scaling(x.index_select(1, self.numeric)), hot], dim=1)


def make_table_mlp(
    x: Tensor, outputs: int, hidden: Sequence[int], categories: Mapping[int, int] | None = None
) -> nn.Sequential:
    """A float network with scaling fitted to the training rows `x`. Its layers are hidden1, ..., output."""
    encoding = TableEncoding(x.flatten(1), categories or {})
    model, width = nn.Sequential(), encoding.width
    model.add_module("encoding", encoding)
    for number, size in enumerate(hidden, 1):
        model.add_module(f"hidden{number}", nn.Linear(width, size))
        model.add_module(f"relu{number}", nn.ReLU())
        model.add_module(f"dropout{number}", nn.Dropout(_DROPOUT))
        width = size
    model.add_module("output", nn.Linear(width, outputs))
    return model


def table_settings(rows: int, epochs: int | None = None, batch_size: int | None = None) -> dict[str, Any]:
    """Arguments of `fit` for a table of this many rows.

    A small table gets more epochs. Weight decay is set so that its total over the run is the same for any
    count of steps: strong where a few rows are seen again and again, and slight where there are many.
    """
    batch_size = batch_size or (64 if rows < 20_000 else 256)
    batches = math.ceil(rows / batch_size)
    epochs = epochs or min(max(_STEPS // batches, 10), 80)
    return {"epochs": epochs, "batch_size": batch_size, "weight_decay": min(_DECAY / (epochs * batches), 4.0)}

"""The K-head's table from a user's file: arrays by name, or one column for each value."""

import re
from collections.abc import Sequence

import numpy as np

from ternedge.cli.arrays import holds_arrays, read_arrays
from ternedge.cli.columns import Column, folded
from ternedge.cli.sources import Source
from ternedge.errors import TernedgeError
from ternedge.khead import K_CHOICES, BlockTable

_STATE_COLUMN = re.compile(r"hidden_(\d+)")


def read_block_table(source: Source, k_choices: Sequence[int]) -> BlockTable:
    """With no `k_choices`, an array file's own, or else the usual ones."""
    if not holds_arrays(source.path):
        return _from_columns(source, k_choices or K_CHOICES)
    arrays = read_arrays(source.path)
    try:
        return BlockTable.from_arrays(arrays, k_choices)
    except TernedgeError as error:
        raise TernedgeError(f"{source.path}: {error}") from error


def _from_columns(source: Source, k_choices: Sequence[int]) -> BlockTable:
    """Columns `nll_K` for each K and `hidden_0`, `hidden_1`, ...; `confidence` and `group` are optional."""
    losses = [f"nll_{k}" for k in k_choices]
    table = source.table([*losses, "hidden_0"])
    present = [folded(name) for name in table.names]
    width = max(sum(bool(_STATE_COLUMN.fullmatch(name)) for name in present), 1)
    names = [*losses, *(f"hidden_{index}" for index in range(width))]
    names += [name for name in ("confidence", "group") if name in present]
    cells: dict[str, list[np.ndarray]] = {name: [] for name in names}
    positions = table.positions(names)
    for block in table.blocks:
        for name, position in zip(names, positions, strict=True):
            cells[name].append(_values(block[position], text=name == "group"))
    if not cells[names[0]]:
        raise TernedgeError(f"{source.path} has no rows")
    columns = {name: np.concatenate(parts) for name, parts in cells.items()}
    group, confidence = columns.pop("group", None), columns.pop("confidence", None)
    nll, hidden = np.split(np.stack(list(columns.values()), axis=1), [len(losses)], axis=1)
    return BlockTable(hidden, nll, tuple(k_choices), group, confidence)


def _values(column: Column, text: bool) -> np.ndarray:
    values = np.array(column.texts()) if text else column.numbers()
    if (missing := values == "" if text else np.isnan(values)).any():
        column.refuse(int(missing.argmax()), "is missing or NaN, and every block needs a value there")
    return values

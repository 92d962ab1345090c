"""The logged table: for each block, a hidden state and its negative log-likelihood at each K."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.npyio import NpzFile

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike, replacing
from ternedge.khead.head import K_CHOICES, checked_choices

MIN_GROUPS = 8
MAX_VALUE = 1e15  # so that squares fit float32
_VALIDATION, _HELD_OUT = 0.15, 0.25


@dataclass(frozen=True, eq=False)
class BlockTable:
    """`hidden` is [blocks, d] and `nll` is [blocks, choices].

    Blocks that share a `group` (an article, say) stay on one side of a split. `confidence` is any score
    from the first pass, for the threshold baseline. `source` identifies the collection that may add to it.
    """

    hidden: np.ndarray
    nll: np.ndarray
    k_choices: tuple[int, ...] = K_CHOICES
    group: np.ndarray | None = None
    confidence: np.ndarray | None = None
    source: str = ""

    def __post_init__(self) -> None:
        fields: dict[str, Any] = {"k_choices": checked_choices(self.k_choices)}
        fields["hidden"] = hidden = _numbers("hidden", self.hidden, rank=2)
        fields["nll"] = nll = _numbers("nll", self.nll, rank=2, k_choices=fields["k_choices"])
        if nll.shape[1] != len(self.k_choices):
            raise TernedgeError(
                f"'nll' has {nll.shape[1]} columns, but needs one for each K of {fields['k_choices']}; "
                "add the missing K, or list the table's own choices in 'k'"
            )
        if self.confidence is not None:
            fields["confidence"] = _numbers("confidence", self.confidence, rank=1)
        if self.group is not None:
            fields["group"] = group = np.asarray(self.group)
            if group.dtype.kind == "f":
                _numbers("group", group, rank=1)
            elif group.ndim != 1 or group.dtype.kind not in "iuUS":
                raise TernedgeError("'group' must hold one number or name for each block")
        for name, values in fields.items():
            if name != "k_choices" and len(values) != len(hidden):
                raise TernedgeError(f"'{name}' has {len(values)} rows, but 'hidden' has {len(hidden)}")
            object.__setattr__(self, name, values)

    def __len__(self) -> int:
        return len(self.hidden)

    @property
    def quality(self) -> np.ndarray:
        """[blocks, choices]: minus the gap in negative log-likelihood to the largest K."""
        return self.nll[:, -1:] - self.nll

    @property
    def group_index(self) -> np.ndarray:
        """[blocks]: groups numbered from 0. With no `group`, each block is its own."""
        return np.arange(len(self)) if self.group is None else np.unique(self.group, return_inverse=True)[1]

    def rewards(self, cost: float) -> np.ndarray:
        """[blocks, choices]: `quality - cost * K`."""
        return self.quality - np.float32(cost) * np.array(self.k_choices, np.float32)

    def split(self, seed: int = 0) -> tuple["BlockTable", "BlockTable", "BlockTable"]:
        """Training, validation and held-out blocks: 60%, 15% and 25% of the groups."""
        index = self.group_index
        groups = index.max() + 1
        if groups < MIN_GROUPS:
            unit = "blocks" if self.group is None else "groups (articles)"
            raise TernedgeError(f"the table has {groups} {unit}; holding some out needs {MIN_GROUPS} or more")
        place = np.random.default_rng(seed).permutation(groups)[index]
        part = np.digitize(place, [round(groups * _HELD_OUT), round(groups * (_HELD_OUT + _VALIDATION))])
        return self.select(part == 2), self.select(part == 1), self.select(part == 0)

    def select(self, rows: np.ndarray) -> "BlockTable":
        columns = {name: values[rows] for name, values in self._columns().items()}
        return BlockTable(k_choices=self.k_choices, source=self.source, **columns)

    @staticmethod
    def join(parts: Sequence["BlockTable"]) -> "BlockTable":
        columns = {
            name: np.concatenate([part._columns()[name] for part in parts]) for name in parts[0]._columns()
        }
        return BlockTable(k_choices=parts[0].k_choices, source=parts[0].source, **columns)

    def save(self, path: PathLike) -> None:
        """Write an NPZ file."""
        arrays: dict[str, Any] = {**self._columns(), "k": self.k_choices, "source": self.source}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, **arrays)

    @staticmethod
    def load(path: PathLike) -> "BlockTable":
        try:
            with Path(path).open("rb") as file:
                arrays = dict(NpzFile(file, allow_pickle=False))
        except Exception as error:  # zipfile, zlib and numpy's parser share no narrower base
            raise TernedgeError(f"cannot read {path} as an NPZ file: {first_line(error)}") from error
        return BlockTable.from_arrays(arrays)

    @staticmethod
    def from_arrays(arrays: Mapping[str, np.ndarray], k_choices: Sequence[int] = ()) -> "BlockTable":
        """`k_choices` picks among the K listed in the array `k`, or names the columns if there is none."""
        for name in ("hidden", "nll"):
            if name not in arrays:
                raise TernedgeError(f"the table has no array '{name}'; it has {sorted(arrays)[:8]}")
        logged = tuple(_numbers("k", arrays.get("k", k_choices or K_CHOICES), rank=1).tolist())
        group, confidence, source = arrays.get("group"), arrays.get("confidence"), arrays.get("source", "")
        table = BlockTable(arrays["hidden"], arrays["nll"], logged, group, confidence, str(source))
        if not k_choices:
            return table
        if missing := [k for k in k_choices if k not in logged]:
            raise TernedgeError(f"'nll' has no column for K={missing[0]}; it has K={table.k_choices}")
        return replace(
            table, nll=table.nll[:, [logged.index(k) for k in k_choices]], k_choices=tuple(k_choices)
        )

    def _columns(self) -> dict[str, np.ndarray]:
        columns = {"hidden": self.hidden, "nll": self.nll, "group": self.group, "confidence": self.confidence}
        return {name: values for name, values in columns.items() if values is not None}


def _numbers(name: str, given: Any, rank: int, k_choices: Sequence[int] = ()) -> np.ndarray:
    """`given` as float32, or an error that names the first bad row and column."""
    values = np.asarray(given)
    if values.dtype.kind not in "fiu":
        raise TernedgeError(f"'{name}' must hold numbers, not {values.dtype}")
    if values.ndim != rank or values.size == 0:
        shape = "[blocks, columns]" if rank == 2 else "a list"
        raise TernedgeError(f"'{name}' must be {shape} and not empty, but has shape {list(values.shape)}")
    with np.errstate(over="ignore", invalid="ignore"):
        numbers = values.astype(np.float32, copy=False)
    sound = np.abs(numbers) <= MAX_VALUE
    if not sound.all():
        index = tuple(map(int, np.unravel_index(sound.argmin(), sound.shape)))
        place = f"row {index[0]}"
        if rank == 2:
            place += f", column {index[1]}" + (
                f" (K={k_choices[index[1]]})" if index[1] < len(k_choices) else ""
            )
        raise TernedgeError(
            f"'{name}' has {values[index]} at {place}, counting from 0; "
            f"it must be finite and within {MAX_VALUE:g}"
        )
    return numbers

"""A user's training data, as arrays and the schema that describes them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from ternedge.cli.arrays import holds_arrays, pick, read_arrays
from ternedge.cli.columns import Column, listed, require_one_spelling
from ternedge.cli.reporting import note
from ternedge.cli.sources import Source
from ternedge.cli.targets import NO_CLASS, read_target
from ternedge.errors import TernedgeError
from ternedge.format.schema import Schema
from ternedge.parity.recording import batches

MAX_CATEGORIES = 256
_INPUT_NAMES = ("x", "x_train", "data", "images", "features")
_TARGET_NAMES = ("y", "y_train", "target", "labels", "label")


@dataclass(frozen=True)
class Choices:
    """What the user said of the data. `task` is "classes", "regression", or None to tell from the target.

    `input_names` are the arguments of their own model's forward.
    """

    target: str | None = None
    task: str | None = None
    drop: Sequence[str] = ()
    categorical: Sequence[str] = ()
    fill_missing: bool = False
    input_names: Sequence[str] = ()


@dataclass(frozen=True)
class Dataset:
    """Inputs by name. `target` holds int64 class numbers or float32 values, or is None if unlabelled."""

    inputs: dict[str, np.ndarray]
    target: np.ndarray | None
    schema: Schema

    def __len__(self) -> int:
        return len(self.first)

    @property
    def first(self) -> np.ndarray:
        return next(iter(self.inputs.values()))

    @property
    def arguments(self) -> np.ndarray | dict[str, np.ndarray]:
        """One input goes to a model by position, and several go by name."""
        return self.first if len(self.inputs) == 1 else self.inputs

    def rows(self, rows: np.ndarray | slice) -> "Dataset":
        inputs = {name: np.asarray(x[rows]) for name, x in self.inputs.items()}
        return replace(self, inputs=inputs, target=None if self.target is None else self.target[rows])

    def example(self, count: int = 1) -> "Dataset":
        """The first rows: `count` batches of a size that any network has the memory for."""
        return self.rows(slice(count * next(batches(list(self.inputs.values()), divisible=True)).stop))

    def split(self, share: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """Training and validation rows. Each class gives the same share, and keeps a row for training."""
        order = np.random.default_rng(seed).permutation(len(self))
        classes = self.target if self.schema.labels and self.target is not None else np.zeros(len(self))
        order = order[np.argsort(classes[order], kind="stable")]
        held = np.diff(np.floor(np.arange(len(self) + 1) * share)) > 0
        held[np.unique(classes[order], return_index=True)[1]] = False
        random = np.random.default_rng(seed)
        return self.rows(random.permutation(order[~held])), self.rows(random.permutation(order[held]))


def read_dataset(source: Source, choices: Choices) -> Dataset:
    dataset = (
        _from_arrays(source.path, choices) if holds_arrays(source.path) else _from_table(source, choices)
    )
    if len(dataset) < 2:
        raise TernedgeError(f"training needs two rows or more, and {source.path} has {len(dataset)}")
    return dataset


def read_inputs(path: Path, input_names: Sequence[str] = ()) -> Dataset:
    """The inputs in a file of arrays, whatever targets lie beside them."""
    return _from_arrays(path, Choices(input_names=input_names), labelled=False)


def _from_arrays(path: Path, choices: Choices, labelled: bool = True) -> Dataset:
    """The target is `y` unless it is named. The inputs are those the model names, `x`, or all the rest."""
    if choices.categorical or choices.fill_missing:
        raise TernedgeError("--categorical and --fill-missing apply to tables, not to arrays")
    arrays = read_arrays(path)
    if absent := [name for name in (choices.target, *choices.drop) if name and name not in arrays]:
        raise TernedgeError(f"{path} has no array {absent[0]!r}; it has {listed(list(arrays))}")
    target_name = choices.target or pick(arrays, *_TARGET_NAMES)
    others = {name: x for name, x in arrays.items() if name not in (target_name, *choices.drop)}
    usual = [name] if (name := pick(others, *_INPUT_NAMES)) else list(others)
    names = [name for name in choices.input_names if name in others] or usual
    if unused := [name for name in others if name not in names]:
        note(f"reading {listed(names)} from {path}, and not {listed(unused)}")
    inputs = {name: _numbers(others[name], f"the array {name!r} of {path}") for name in names}
    if not inputs or len({x.shape[:1] for name, x in arrays.items() if name in (target_name, *names)}) > 1:
        found = ", ".join(f"{name} {list(x.shape)}" for name, x in arrays.items())
        raise TernedgeError(f"{path} must hold inputs and targets with the same number of rows, not: {found}")
    if target_name is None or not labelled:
        return Dataset(inputs, None, Schema())

    y = arrays[target_name]
    if y.size != len(y):  # several values a row, which only numbers can be
        y = _numbers(y, f"the array {target_name!r} of {path}")
        return Dataset(inputs, y.astype(np.float32) if choices.task == "regression" else y, Schema())
    y = y.reshape(-1)
    cells = y if y.dtype.kind in "fiu" else [_text(value) for value in y.tolist()]
    column = Column(target_name, cells, f"{path}, row", range(len(y)))
    target, labels = read_target([column], choices.task)
    _refuse_missing([column], _is_missing(target), "")
    return Dataset(inputs, target, Schema(target=target_name, labels=labels))


def _from_table(source: Source, choices: Choices) -> Dataset:
    named = [*filter(None, [choices.target]), *choices.drop, *choices.categorical]
    table = source.table(named)
    table.positions(table.names)  # refuses a table with no header, or with a name twice
    names = table.names
    dropped, categorical = table.positions(choices.drop), table.positions(choices.categorical)
    kept = [at for at in range(len(names)) if at not in dropped]
    if len(kept) < 2:
        raise TernedgeError(f"{source.path} needs a target and another column; it has {listed(names)}")
    goal = table.positions([choices.target])[0] if choices.target else kept[-1]

    first = next(table.blocks)
    features = {at: _Feature(first[at], at in categorical) for at in kept if at != goal}
    goals = []
    for block in chain([first], table.blocks):
        goals.append(block[goal])
        for at, feature in features.items():
            feature.add(block[at])

    target, labels = read_target(goals, choices.task)
    unlabelled = _is_missing(target)
    if not choices.fill_missing:
        _refuse_missing(goals, unlabelled, "; pass --fill-missing to leave such rows out")
    elif unlabelled.any():
        note(f"leaving out {unlabelled.sum():,} rows that have no {names[goal]!r}")
    if empty := [feature.name for feature in features.values() if feature.is_empty]:
        note(f"leaving out the empty column {listed(empty)}")
    used = [feature for feature in features.values() if not feature.is_empty]
    if not used:
        raise TernedgeError(f"{source.path} has no values beside its target")
    fill = {item.name: item.middle() for item in used if choices.fill_missing and item.codes is None}
    x = np.stack([item.values(fill.get(item.name)) for item in used], axis=1)
    categories = {item.name: tuple(sorted(item.codes)) for item in used if item.codes is not None}
    schema = Schema(tuple(item.name for item in used), categories, names[goal], labels, fill)
    return Dataset({"x": x}, target, schema).rows(~unlabelled)


class _Feature:
    """One input column, gathered block by block: numbers, or `codes` for its texts."""

    def __init__(self, first: Column, categorical: bool) -> None:
        self.name, self.asked_for = first.name, categorical
        self.codes: dict[str, int] | None = {} if categorical or not first.is_numeric() else None
        self.is_empty = True
        self._parts: list[np.ndarray] = []
        self._first_gap: tuple[list[Column], np.ndarray] | None = None

    def add(self, column: Column) -> None:
        if self.codes is None:
            values = column.numbers()
        else:
            values = np.array([self.codes.setdefault(text, len(self.codes)) for text in column.texts()], "f4")
            self._require_few(MAX_CATEGORIES)
        missing = np.isnan(values)
        if self._first_gap is None and missing.any():
            self._first_gap = [column], missing
        self.is_empty &= bool(missing.all())
        self._parts.append(values)

    def middle(self) -> float:
        """Close to the median, and no one row's value."""
        return float(np.nanquantile(np.concatenate(self._parts), [0.45, 0.55]).mean())

    def values(self, fill: float | None) -> np.ndarray:
        values = np.concatenate(self._parts)
        if self.codes is not None:
            # Names and identifiers teach a model nothing, and would be copied into its file.
            self._require_few(MAX_CATEGORIES if self.asked_for else max(len(values) // 4, 3))
            if not self.asked_for:
                require_one_spelling(self.name, self.codes, f"--categorical {self.name!r}")
            ranks = {text: rank for rank, text in enumerate(sorted(self.codes))}
            return np.array([ranks[text] for text in self.codes], np.float32)[values.astype(np.int64)]
        if fill is None and self._first_gap:
            _refuse_missing(*self._first_gap, "; pass --fill-missing to put the column's median there")
        return values if fill is None else np.nan_to_num(values, nan=fill)

    def _require_few(self, most: int) -> None:
        if self.codes and len(self.codes) > most:
            other = ", or --categorical to keep it" * (most < MAX_CATEGORIES)
            raise TernedgeError(
                f"column {self.name!r} holds more than {most} different texts, such as "
                f"{listed(list(self.codes)[:2])}, and not numbers; pass --drop {self.name!r}{other}"
            )


def _is_missing(target: np.ndarray) -> np.ndarray:
    return np.isnan(target) if target.dtype.kind == "f" else target == NO_CLASS


def _refuse_missing(blocks: Sequence[Column], missing: np.ndarray, remedy: str) -> None:
    for column in blocks:
        here, missing = np.split(missing, [len(column.cells)])
        if here.any():
            column.refuse(int(here.argmax()), f"is missing{remedy}")


def _numbers(array: np.ndarray, what: str) -> np.ndarray:
    """Floats as float32. Integers keep their type, which becomes that of the model's input."""
    if array.dtype.kind not in "fiub" or not (array.ndim and array.size):
        raise TernedgeError(f"{what} must hold rows of numbers, not {array.dtype} {list(array.shape)}")
    if array.dtype.kind != "f":
        return array.astype(
            np.int64 if array.dtype.name in ("uint16", "uint32", "uint64") else array.dtype.name, copy=False
        )
    with np.errstate(over="ignore"):
        array = array.astype(np.float32, copy=False)
    if not (finite := np.isfinite(array)).all():
        raise TernedgeError(f"{what} holds NaN or infinity in row {finite.argmin() // array[0].size}")
    return array


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)

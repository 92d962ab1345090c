"""A user's data file, as batches of a model's inputs."""

import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ternedge.cli.arrays import holds_arrays, pick, read_arrays, rows_of
from ternedge.cli.columns import Column, Table, folded, listed
from ternedge.errors import TernedgeError
from ternedge.format.manifest import BATCH, Manifest, TensorSpec
from ternedge.format.schema import Schema
from ternedge.runtime.inputs import bind

_VALUES_PER_BATCH = 2**16
_MOST_ROWS = 4096
_MARKS = {"point": ".", "comma": ",", None: None}


@dataclass(frozen=True)
class Source:
    """A data file. `decimal` and `encoding` settle what a text table's own content leaves open."""

    path: Path
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        # A pipe would lose the rows that the first look at it takes.
        if not stat.S_ISREG(self.path.stat().st_mode):
            raise TernedgeError(f"{self.path} must be a file, and not a folder or a pipe")

    def table(self, wanted: Sequence[str]) -> Table:
        """The file as a table in which the `wanted` columns are expected."""
        if self.path.suffix.lower() in (".parquet", ".pq"):
            from ternedge.cli.parquet import open_parquet

            return open_parquet(self.path)
        from ternedge.cli.delimited import open_delimited

        return open_delimited(self.path, wanted, _MARKS[self.decimal], self.encoding)

    def batches(self, manifest: Manifest) -> Iterator[tuple[np.ndarray, ...]]:
        """The model's inputs, checked, a few thousand rows at a time."""
        done = 0
        for arrays in (
            _array_batches(self.path, manifest) if holds_arrays(self.path) else self._rows(manifest)
        ):
            try:
                feed = bind(manifest.inputs, arrays, {})
            except TernedgeError as error:
                where = f", counting from row {done:,}" if done else ""
                raise TernedgeError(f"{self.path}{where}: {error}") from error
            yield tuple(feed.values())
            done += len(arrays[0]) if arrays[0].ndim else 0

    def whole(self, manifest: Manifest) -> tuple[np.ndarray, ...]:
        """All the rows at once."""
        batches = list(self.batches(manifest))
        return batches[0] if len(batches) == 1 else tuple(map(np.concatenate, zip(*batches, strict=True)))

    def _rows(self, manifest: Manifest) -> Iterator[list[np.ndarray]]:
        spec, schema = manifest.inputs[0], manifest.schema
        if len(manifest.inputs) > 1 or len(spec.shape) != 2:
            takes = " and ".join(map(str, manifest.inputs))
            raise TernedgeError(
                f"the model takes {takes}, which a table cannot hold; pass an NPY or NPZ file"
            )
        table = self.table(schema.columns)
        positions = table.positions(schema.columns) if schema.columns else range(len(table.names))
        if isinstance(spec.shape[1], int) and len(positions) != spec.shape[1]:
            raise TernedgeError(
                f"{self.path} has {len(positions)} columns, and the model takes {spec.shape[1]}"
            )
        names = schema.columns or table.names
        encoders = [_encoder(schema, name, spec) for name in names]
        for block in table.blocks:
            yield [
                np.stack([encode(block[at]) for encode, at in zip(encoders, positions, strict=True)], axis=1)
            ]


def _encoder(schema: Schema, name: str, spec: TensorSpec) -> Callable[[Column], np.ndarray]:
    """What turns one column's cells into the numbers that the model takes."""
    known = schema.categories.get(name, ())
    codes = {text: code for code, text in enumerate(known)}
    alike = Counter(map(folded, known))
    loose = {folded(text): code for text, code in codes.items() if alike[folded(text)] == 1}

    def encode_text(column: Column) -> np.ndarray:
        found = [codes[text] if text in codes else loose.get(folded(text)) for text in column.texts()]
        if None in found:
            column.refuse(
                found.index(None), f"was not seen in training, where the values were {listed(known)}"
            )
        return np.array(found, np.float32)

    def encode_numbers(column: Column) -> np.ndarray:
        values = column.numbers()
        if (missing := np.isnan(values)).any():
            if name not in schema.fill:
                column.refuse(int(missing.argmax()), "is missing, and this model needs a number there")
            values[missing] = schema.fill[name]
        if spec.dtype.startswith("float"):
            return values
        if (broken := (values != np.rint(values)) | (np.abs(values) >= 2**24)).any():
            column.refuse(
                int(broken.argmax()), f"is not a small whole number, and the model takes {spec.dtype}"
            )
        return values.astype(bool if spec.dtype == "bool" else np.int64)

    return encode_text if known else encode_numbers


def _array_batches(path: Path, manifest: Manifest) -> Iterator[list[np.ndarray]]:
    stored, specs = read_arrays(path), manifest.inputs
    alone = ("x", *(stored if len(stored) == 1 else ())) if len(specs) == 1 else ()
    names = [pick(stored, spec.name, *alone) for spec in specs]
    if None in names:
        wanted = listed([spec.name for spec in specs])
        raise TernedgeError(
            f"the model takes {wanted}, and {path} holds {listed(list(stored)) or 'no array'}"
        )
    arrays = [stored[str(name)] for name in names]
    if not all(spec.shape[:1] == (BATCH,) for spec in (*specs, *manifest.outputs)):
        yield arrays
        return
    if all(array.ndim == len(spec.shape) - 1 for array, spec in zip(arrays, specs, strict=True)):
        arrays = [np.array(array)[None] for array in arrays]  # one row, saved without a batch axis
    if not all(array.size and array.ndim for array in arrays):
        raise TernedgeError(f"{path} has no rows")
    if len({len(array) for array in arrays}) > 1:
        raise TernedgeError(f"the arrays of {path} differ in their number of rows")
    # A model that names its columns scales raw values itself, so whole numbers are as good as any.
    raw = bool(manifest.schema.columns) and specs[0].dtype == "float32"
    # A token id grows into a whole vector, so it weighs more than a pixel or a measurement.
    weight = max(
        x[0].size * (64 if spec.dtype == "int64" else 1) for x, spec in zip(arrays, specs, strict=True)
    )
    step = min(max(_VALUES_PER_BATCH // weight, 1), _MOST_ROWS)
    for start in range(0, len(arrays[0]), step):
        batch = [rows_of(array, slice(start, start + step)) for array in arrays]
        yield [x.astype(np.float32) if raw and x.dtype.kind in "iub" else x for x in batch]

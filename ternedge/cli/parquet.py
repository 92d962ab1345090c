"""Parquet files, through pyarrow."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from ternedge.cli.columns import CELLS_PER_BLOCK, Column, Table, tidy
from ternedge.errors import TernedgeError, first_line


def open_parquet(path: Path) -> Table:
    with _reading(path):
        # Given a name, pyarrow would take it for an address if it looked like one.
        file = pyarrow.parquet.ParquetFile(pa.OSFile(str(path)), pre_buffer=False)
    names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
    if not (names and file.metadata.num_rows):
        raise TernedgeError(f"{path} has no rows")
    return Table(path, tuple(map(tidy, names)), _blocks(path, file, names))


def _blocks(path: Path, file: pyarrow.parquet.ParquetFile, names: list[str]) -> Iterator[list[Column]]:
    first = 1
    with _reading(path):
        for batch in file.iter_batches(
            max(CELLS_PER_BLOCK // len(names), 256), columns=names, use_threads=False
        ):
            places = range(first, first + len(batch))
            yield [Column(tidy(name), _cells(batch[name]), f"{path}, row", places) for name in names]
            first += len(batch)


def _cells(values: pa.Array) -> np.ndarray | list[str]:
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return values.to_numpy(zero_copy_only=False)
    return ["" if value is None else str(value) for value in values.to_pylist()]


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise TernedgeError(f"cannot read {path} as Parquet: {first_line(error)}") from error

"""A model's answers, written batch by batch as plain text, JSON, CSV or NPY."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TextIO

import numpy as np

from ternedge.cli.reporting import plain
from ternedge.errors import TernedgeError
from ternedge.format.manifest import Manifest

Fields = dict[str, np.ndarray]  # each has a first axis of rows
_FORMULA = re.compile(r"(?![+-][\d.]+$)\s*[=+\-@]")


def name_outputs(manifest: Manifest, outputs: tuple[np.ndarray, ...], scores: bool) -> Fields:
    """The label where the model has labels; otherwise, or with `scores` as well, each output by its name."""
    schema, first = manifest.schema, outputs[0]
    fields = {
        spec.name: np.atleast_1d(output) for spec, output in zip(manifest.outputs, outputs, strict=True)
    }
    if len({len(values) for values in fields.values()}) > 1:
        fields = {name: values[None] for name, values in fields.items()}  # no batch axis, so one answer
    if schema.labels:
        if first.shape[-1:] != (len(schema.labels),):
            raise TernedgeError(
                f"the model has {len(schema.labels)} labels for outputs of shape {first.shape}"
            )
        labels = np.array(schema.labels, object)[np.atleast_2d(first).argmax(axis=-1)]
        title = schema.target if schema.target not in ("", *fields) else "label"
        return {title: labels} | (fields if scores else {})
    if schema.target and len(fields) == 1 and first.size == len(first):
        return {schema.target: first.reshape(-1)}
    return fields


def write_text(batches: Iterable[Fields], labels: tuple[str, ...], file: TextIO) -> None:
    """A line a row, labels just as they are. Several columns are separated by tabs, under a header."""
    writer = csv.writer(file, delimiter="\t", lineterminator="\n")
    for header, rows in _flattened(batches, labels):
        writer.writerows([header, *rows] if len(header) > 1 else rows)


def write_csv(batches: Iterable[Fields], labels: tuple[str, ...], file: TextIO) -> None:
    """For spreadsheets: text is quoted, and text that would be run as a formula starts with an apostrophe."""
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    guarded = {label: _as_text(label) for label in labels}
    for header, rows in _flattened(batches, labels):
        writer.writerows([map(_as_text, header)] if header else [])
        writer.writerows([guarded.get(cell, cell) for cell in row] for row in rows)


def write_json(batches: Iterable[Fields], labels: tuple[str, ...], file: TextIO) -> None:
    """`{"rows": [...]}`, with an object a row."""
    opening = '{"rows": [\n'
    for fields in batches:
        columns = (plain(_values(values)) for values in fields.values())
        rows = (json.dumps(dict(zip(fields, row, strict=True))) for row in zip(*columns, strict=True))
        file.write(opening + ",\n".join(rows))
        opening = ",\n"
    file.write("\n]}\n")


def write_npy(batches: Iterable[np.ndarray], path: Path) -> None:
    """numpy pads its header so that the first axis can grow, which lets us fill in the row count last."""
    header: dict[str, Any] = {}
    with path.open("wb") as file:
        for batch in map(np.ascontiguousarray, batches):
            if header:
                header["shape"] = (header["shape"][0] + len(batch), *batch.shape[1:])
            else:
                header = np.lib.format.header_data_from_array_1_0(batch)
                np.lib.format.write_array_header_1_0(file, header)
            file.write(batch.data)
        file.seek(0)
        np.lib.format.write_array_header_1_0(file, header)


def _flattened(batches: Iterable[Fields], labels: tuple[str, ...]) -> Iterator[tuple[list[str], list[list]]]:
    """The rows of each batch as lists of cells, and with the first batch their header."""
    for index, fields in enumerate(batches):
        tables = [values.reshape(len(values), -1) for values in fields.values()]
        header = []
        for position, (name, table) in enumerate(zip(fields, tables, strict=True) if index == 0 else ()):
            width = table.shape[1]
            parts = labels if position == 1 and len(labels) == width else range(width)
            header += [name] if width == 1 else [f"{name}[{part}]" for part in parts]
        yield header, np.hstack([_values(table).astype(object) for table in tables]).tolist()


def _values(array: np.ndarray) -> np.ndarray:
    """Floats widened so that they print with the fewest digits that give the same float32."""
    return array.astype(str).astype(np.float64) if array.dtype.kind == "f" else array


def _as_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text

"""CSV files as people save them. chardet finds the encoding and CleverCSV the separator."""

import csv
import io
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import chardet
import clevercsv

from ternedge.cli.columns import CELLS_PER_BLOCK, Column, Table, folded, tidy
from ternedge.cli.numerals import MISSING, possible_marks, readings
from ternedge.cli.reporting import note
from ternedge.errors import TernedgeError

_SAMPLE_BYTES = 2**18
_SAMPLE_ROWS = 50  # the header is among these
# A table of numbers has too few letters to tell one old code page from another.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_Row = tuple[int, list[str]]  # a line number, and cells


def open_delimited(path: Path, wanted: Sequence[str], mark: str | None, encoding: str | None) -> Table:
    """Find the header, which is the row with most of the `wanted` names, or else the first full one."""
    encoding, separator = _dialect(path, encoding)
    rows = _rows(path, encoding, separator)
    head = list(islice(rows, _SAMPLE_ROWS))
    if not head:
        raise TernedgeError(f"{path} is empty")
    keys = {folded(name) for name in wanted}
    # The first cell does not count, as data frames leave their index unnamed.
    scores = [(len(keys.intersection(map(folded, cells))), sum(map(bool, cells[1:]))) for _, cells in head]
    start = scores.index(max(scores))
    names = [tidy(cell) for cell in head[start][1]]
    has_header = scores[start][0] > 0 or not _holds_data(names)
    if not has_header:
        start = next(index for index, (_, cells) in enumerate(head) if _holds_data(cells))
        names = [str(position + 1) if name else "" for position, name in enumerate(names)]
    head = head[start + has_header :]
    head += islice(rows, CELLS_PER_BLOCK // 16 // len(names))
    if not head:
        raise TernedgeError(f"{path} has a header and no rows")
    cells = [cell for _, row in head for cell in row]
    marks = mark or possible_marks(cells)
    if (
        separator == ","
        and marks == ".,"
        and not any("," in cell and readings(cell, marks) for cell in cells)
    ):
        marks = "."
    blocks = _blocks(chain(head, rows), names, f"{path}, line", marks)
    return Table(path, tuple(filter(None, names)), blocks, has_header)


def _dialect(path: Path, encoding: str | None) -> tuple[str, str]:
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    if encoding is None:
        found = chardet.detect(
            sample, include_encodings=_ENCODINGS, max_bytes=_SAMPLE_BYTES, compat_names=False
        )
        # Text that is ASCII so far most likely goes on as UTF-8.
        encoding = "utf-8" if found["encoding"] == "ascii" else found["encoding"]
        if encoding == "cp1252":
            note(f"{path} is not Unicode, so reading it as Windows-1252; --encoding names another code page")
    try:
        text = sample.decode(encoding or "utf-8", errors="replace")
    except LookupError as error:
        raise TernedgeError(f"there is no text encoding called {encoding!r}") from error
    if encoding is None or "\0" in text:
        raise TernedgeError(
            f"{path} is not text (it has NUL or binary bytes); save it as CSV, Parquet or NPZ"
        )
    lines = [line for line in islice(io.StringIO(text, newline=None), _SAMPLE_ROWS) if line.strip()]
    dialect = clevercsv.Sniffer().sniff("".join(lines)[: 2**15], delimiters=list(",;\t|"))
    return encoding, (dialect and dialect.delimiter) or ","


def _rows(path: Path, encoding: str, separator: str) -> Iterator[_Row]:
    with path.open(encoding=encoding, newline="") as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            yield from ((reader.line_num, cells) for cells in reader if any(map(str.strip, cells)))
        except UnicodeError as error:
            raise TernedgeError(
                f"{path} is not all {encoding} text; name its encoding with --encoding"
            ) from error
        except csv.Error as error:
            raise TernedgeError(
                f"{path}, line {reader.line_num}: a quote is out of place ({error})"
            ) from error


def _holds_data(cells: list[str]) -> bool:
    """Whether a row has numbers, other than the 0, 1, 2, ... that data frames take for names."""
    numbers = [cell for cell in cells if cell.strip().lower() not in MISSING and readings(cell, ".,")]
    return bool(numbers) and (len(numbers) < 3 or numbers != [str(index) for index in range(len(numbers))])


def _blocks(rows: Iterator[_Row], names: list[str], source: str, marks: str) -> Iterator[list[Column]]:
    width = max(position + 1 for position, name in enumerate(names) if name)
    while block := list(islice(rows, max(CELLS_PER_BLOCK // width, 256))):
        for line, cells in block:
            if len(cells) != width and (len(cells) < width or any(map(str.strip, cells[len(names) :]))):
                raise TernedgeError(
                    f"{source} {line}: the table has {width} columns, and this row has {len(cells)}"
                )
        lines, by_row = zip(*block, strict=True)
        by_column = zip(names, zip(*by_row, strict=False), strict=False)
        yield [Column(name, cells, source, lines, marks) for name, cells in by_column if name]

"""A table as named columns, read a block of rows at a time, whatever file it comes from."""

import difflib
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import numpy as np

from ternedge.cli.numerals import MISSING, plain_numbers, readings
from ternedge.errors import TernedgeError

CELLS_PER_BLOCK = 2**16


@dataclass(frozen=True)
class Column:
    """Some rows of one column. `cells` are text, or numbers where the file has types.

    In messages, `places` number the rows after the words in `source`. `marks` are the possible decimal marks.
    """

    name: str
    cells: Sequence[str] | np.ndarray
    source: str
    places: Sequence[int]
    marks: str = "."

    def texts(self) -> list[str]:
        cells = self.cells
        if isinstance(cells, np.ndarray):
            return ["" if value != value else str(value).removesuffix(".0") for value in cells]
        tidied = {cell: tidy(cell) for cell in set(cells)}
        return [tidied[cell] for cell in cells]

    def is_numeric(self) -> bool:
        """Whether most cells that hold anything hold a number."""
        filled = [text for text in self.texts()[:1000] if text.lower() not in MISSING]
        return 2 * sum(bool(readings(text, ".,")) for text in filled) >= len(filled)

    def numbers(self) -> np.ndarray:
        """float32, with NaN for a missing cell."""
        cells = self.cells
        values = cells if isinstance(cells, np.ndarray) else plain_numbers(cells, self.marks)
        if values is None:
            values = np.array([self._number(row) for row in range(len(cells))])
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
        if np.isinf(values).any():
            self.refuse(int(np.isinf(values).argmax()), "is infinite, or too large for float32")
        return values

    def refuse(self, row: int, problem: str) -> NoReturn:
        text = self.texts()[row]
        cell = repr(text[:60]) if text else "the empty cell"
        raise TernedgeError(f"{self.source} {self.places[row]}, column {self.name!r}: {cell} {problem}")

    def _number(self, row: int) -> float:
        values = readings(self.cells[row], self.marks)
        if len(values) > 1:
            self.refuse(
                row, f"could be {min(values):g} or {max(values):g}; pass --decimal point or --decimal comma"
            )
        if not values and readings(self.cells[row], ".,"):
            self.refuse(row, f"does not have {self.marks!r} as its decimal mark, and other cells do")
        if not values:
            self.refuse(row, "is not a number")
        return values[0]


@dataclass(frozen=True)
class Table:
    """`blocks` can be read once. Without a header row, the names are the columns' numbers."""

    path: Path
    names: tuple[str, ...]
    blocks: Iterator[list[Column]]
    has_header: bool = True

    def positions(self, wanted: Sequence[str]) -> list[int]:
        """Where each wanted column is. Letter case counts only between names that differ in nothing else."""
        if not self.has_header:
            raise TernedgeError(
                f"{self.path} seems to have no header row; add a first row that names the columns"
            )
        exact: dict[str, list[int]] = {}
        loose: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            exact.setdefault(name, []).append(position)
            if name not in wanted:
                loose.setdefault(folded(name), []).append(position)
        found = {name: exact.get(name) or loose.get(folded(name), []) for name in wanted}
        if absent := [name for name, positions in found.items() if not positions]:
            spare = [name for name in self.names if name not in found]
            close = difflib.get_close_matches(absent[0], spare, 1, 0.8)
            hint = f"is {close[0]!r} meant?" if close else f"it has {listed(self.names)}"
            raise TernedgeError(f"{self.path} has no column {listed(absent)}; {hint}")
        if twice := [name for name, positions in found.items() if len(positions) > 1]:
            raise TernedgeError(f"{self.path} has more than one column called {twice[0]!r}")
        return [found[name][0] for name in wanted]


def tidy(text: str) -> str:
    """One spelling for text that looks the same: no outer spaces, and accents composed."""
    return unicodedata.normalize("NFC", text.strip())


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(name.split())).casefold()


def require_one_spelling(name: str, texts: Iterable[str], option: str) -> None:
    """`clay` beside `Clay` may be a slip, and `a` beside `A` two classes."""
    seen: dict[str, str] = {}
    for text in texts:
        if (other := seen.setdefault(folded(text), text)) != text:
            raise TernedgeError(
                f"column {name!r} holds both {other[:40]!r} and {text[:40]!r}; "
                f"spell them alike, or pass {option} to keep them apart"
            )


def listed(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(repr(name[:40]) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"

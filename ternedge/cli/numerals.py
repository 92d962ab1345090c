"""Numbers as people write them: with a decimal point or a decimal comma, and perhaps grouped thousands."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

MISSING = frozenset({"", "-", "?", "na", "n/a", "#n/a", "nan", "none", "null"})
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?P<gap>[{other}'\s])\d{{3}}((?P=gap)\d{{3}})*([{mark}]\d*)?")
    for mark, other in _OTHER_MARK.items()
}


def reading(cell: str, mark: str) -> float | None:
    """The cell's value where `mark` is the decimal mark: NaN if it is missing, None if it is no number."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if text.lower() in MISSING:
        return math.nan
    if grouped := _GROUPED[mark].fullmatch(text):
        text = text.replace(grouped["gap"], "")
    if _OTHER_MARK[mark] in text or "_" in text:
        return None
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def readings(cell: str, marks: str) -> list[float]:
    """Each different value that the cell could have. `1,234` has two while both marks are possible."""
    return list({value for mark in marks if (value := reading(cell, mark)) is not None})


def possible_marks(cells: Iterable[str]) -> str:
    """The decimal mark of most cells that can be read only one way; both marks if there are none."""
    fitting = ([mark for mark in ".," if reading(cell, mark) is not None] for cell in cells)
    votes = Counter(marks[0] for marks in fitting if len(marks) == 1)
    return votes.most_common(1)[0][0] if votes else ".,"


def plain_numbers(cells: Sequence[str], marks: str) -> np.ndarray | None:
    """float64 values of cells that need no care, which is the usual case and much the fastest; else None."""
    joined = "\n".join(cells)
    if "_" in joined or (marks != "." and "." in joined):
        return None
    if marks == ",":
        cells = [cell.replace(",", ".") for cell in cells]
    with suppress(ValueError):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    return None

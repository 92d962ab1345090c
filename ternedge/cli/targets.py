"""What a model is to predict: classes with their labels, or numbers."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ternedge.cli.columns import Column, require_one_spelling
from ternedge.cli.numerals import MISSING, readings
from ternedge.errors import TernedgeError

NO_CLASS = -1
_FEW_CLASSES = 20
_PADDED = re.compile(r"0\d+")


def read_target(blocks: Sequence[Column], task: str | None) -> tuple[np.ndarray, tuple[str, ...]]:
    """Class numbers and labels, or float32 values and no labels. A missing cell is NO_CLASS or NaN.

    A label keeps its spelling, so `007` and `7` differ. Only `7.0` joins `7`, where a column has both.
    """
    texts = [text for block in blocks for text in block.texts()]
    counts = Counter(text for text in texts if text.lower() not in MISSING)
    numbers = {text: found[0] for text in counts if (found := readings(text, blocks[0].marks))}
    numeric = 20 * sum(counts[text] for text in numbers) >= 19 * counts.total()
    if task == "regression" or (task is None and not _are_classes(counts, numbers, numeric)):
        return np.concatenate([block.numbers() for block in blocks]), ()

    # Among words, "None" and "NA" are labels like any other.
    spellings = set(counts if numeric else filter(None, texts))
    label_of = {text: short if (short := text.removesuffix(".0")) in numbers else text for text in spellings}
    labels = sorted(set(label_of.values()), key=lambda text: (numbers.get(text, np.inf), text))
    name = blocks[0].name
    if len(labels) < 2:
        raise TernedgeError(
            f"the target {name!r} has {len(labels)} different values, so there is nothing to learn"
        )
    if len(labels) > max(len(texts) // 2, _FEW_CLASSES):
        raise TernedgeError(
            f"the target {name!r} has {len(labels):,} different labels in {len(texts):,} rows, such as "
            f"{labels[-1][:40]!r}; name another column with --target"
        )
    if task is None:
        require_one_spelling(name, labels, "--task classes")
    index = {label: position for position, label in enumerate(labels)}
    return np.array([index[label_of[text]] if text in label_of else NO_CLASS for text in texts]), tuple(
        labels
    )


def _are_classes(counts: Counter[str], numbers: dict[str, float], numeric: bool) -> bool:
    """Words, codes such as 007, and whole numbers that are few or that count up from 0 or 1."""
    repeated = len(counts) <= max(counts.total() // 2, 2)
    if 2 * len(numbers) < len(counts) or (repeated and (not numeric or any(map(_PADDED.fullmatch, numbers)))):
        return True
    values = set(numbers.values())
    if not repeated or not all(value.is_integer() for value in values):
        return False
    return len(values) <= _FEW_CLASSES or (min(values) in (0, 1) and max(values) - min(values) < len(values))

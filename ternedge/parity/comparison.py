"""Counting how two sets of answers differ."""

from dataclasses import dataclass

import numpy as np

from ternedge.format.manifest import TensorSpec

MAX_CHANGED_DECISIONS = 0.005  # for an output that is held to a tolerance


@dataclass(frozen=True)
class Comparison:
    """One output of one engine. `error` is the largest difference over the largest expected magnitude."""

    inputs: str
    engine: str
    against: str
    output: str
    rows: int
    differing_rows: int
    changed_decisions: int
    error: float
    tolerance: float
    ok: bool


class Tally:
    """Adds up one comparison, batch by batch."""

    def __init__(self, spec: TensorSpec) -> None:
        self._spec = spec
        self._rows = self._differing = self._decisions = self._changed = 0
        self._gap = self._magnitude = 0.0
        self._comparable = True

    def add(self, expected: np.ndarray, found: np.ndarray) -> int:
        """Returns the number of differing rows in this batch. NaN differs from everything."""
        expected, found = np.atleast_1d(expected, found)
        self._rows += len(expected)
        if (expected.shape, expected.dtype) != (found.shape, found.dtype):
            self._comparable = False
            self._differing += len(expected)
            return len(expected)
        differs = expected != found
        differing = int(differs.any(axis=tuple(range(1, differs.ndim))).sum())
        self._differing += differing
        changed = decisions(expected) != decisions(found)
        self._decisions += changed.size
        self._changed += int(changed.sum())
        gaps = np.abs(expected[differs].astype(np.float64) - found[differs])
        self._comparable &= bool(np.isfinite(gaps).all())
        self._gap = float(gaps[np.isfinite(gaps)].max(initial=self._gap))
        self._magnitude = float(
            np.abs(expected[np.isfinite(expected)], dtype=np.float64).max(initial=self._magnitude)
        )
        return differing

    def result(self, inputs: str, engine: str, against: str) -> Comparison:
        tolerance = self._spec.tolerance
        error = self._gap / (self._magnitude or 1.0) if self._comparable else 1.0
        if not tolerance:
            close = self._differing == 0
        else:
            # On a handful of synthetic rows, one near tie is no evidence of a fault.
            close = self._changed <= max(1, MAX_CHANGED_DECISIONS * self._decisions)
            close &= error <= tolerance or not self._spec.dtype.startswith("float")
        counts = (self._rows, self._differing, self._changed)
        ok = self._rows > 0 and self._comparable and close
        return Comparison(inputs, engine, against, self._spec.name, *counts, error, tolerance, ok)


def decisions(output: np.ndarray) -> np.ndarray:
    """The best class of `[rows, classes]` scores, or the values of an integer output. Others decide nothing."""
    if output.ndim == 2 and output.shape[1] > 1:
        return output.argmax(axis=1)
    return np.empty(0) if output.dtype.kind == "f" else output

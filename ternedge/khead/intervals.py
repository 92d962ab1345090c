"""Confidence intervals for functions of means, when blocks of one article are not independent."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.stats import t as student


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


@dataclass(frozen=True, eq=False)
class Jackknife:
    """Leaves out one group at a time. `group` [n] numbers them from 0; `level` is the intervals' coverage.

    With the dozen groups of a usual held-out set, a bootstrap's intervals would be too narrow.
    """

    group: np.ndarray
    level: float = 0.95

    def estimate(self, statistic: Callable[..., np.ndarray], *columns: np.ndarray) -> Estimate:
        """`statistic` of the means of the `columns` [n, ...]. It gets those means with a new first axis."""
        values = statistic(*map(self._means, columns))
        whole, partial = float(values[0]), values[1:]
        freedom = len(partial) - 1
        margin = float(student.ppf((1 + self.level) / 2, freedom) * np.sqrt(freedom * partial.var()))
        return Estimate(whole, whole - margin, whole + margin)

    def mean(self, column: np.ndarray) -> Estimate:
        return self.estimate(lambda mean: mean, column)

    def _means(self, column: np.ndarray) -> np.ndarray:
        """The mean of all rows, then the mean without each group."""
        left_out = np.bincount(self.group + 1)
        sums = np.zeros((len(left_out), *column.shape[1:]))
        np.add.at(sums, self.group + 1, column.astype(np.float64))
        return ((sums.sum(0) - sums).T / (len(column) - left_out)).T

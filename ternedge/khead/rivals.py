"""What a head must beat: a random mix of fixed K, and thresholds on the denoiser's confidence."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

_BINS = 32


def mix_quality(fixed: np.ndarray, k_choices: Sequence[int], mean_k: np.ndarray) -> np.ndarray:
    """The best quality [m] of any mix of at most `mean_k` [m] steps, given each K's own [m, choices]."""
    best = fixed[:, 0]
    for low, high in combinations(range(len(k_choices)), 2):
        share = (mean_k - k_choices[low]) / (k_choices[high] - k_choices[low])
        mixed = fixed[:, low] + np.minimum(share, 1) * (fixed[:, high] - fixed[:, low])
        best = np.where(share >= 0, np.maximum(best, mixed), best)
    return best


def mix_steps(fixed: np.ndarray, k_choices: Sequence[int], quality: np.ndarray) -> np.ndarray:
    """The least mean K [m] of any mix that reaches `quality` [m], or the best fixed K if none does."""
    wanted = np.minimum(quality, fixed.max(1))
    least = np.where(fixed[:, 0] >= wanted, k_choices[0], np.inf)
    for low, high in combinations(range(len(k_choices)), 2):
        between = (fixed[:, low] < wanted) & (wanted <= fixed[:, high])
        share = (wanted - fixed[:, low]) / np.where(between, fixed[:, high] - fixed[:, low], 1)
        mixed = k_choices[low] + share * (k_choices[high] - k_choices[low])
        least = np.where(between, np.minimum(least, mixed), least)
    return least


@dataclass(frozen=True, eq=False)
class Thresholds:
    """A step function from confidence to action: `actions[i]` applies between `edges[i - 1]` and `edges[i]`."""

    edges: np.ndarray
    actions: np.ndarray

    @classmethod
    def tuned(cls, confidence: np.ndarray, rewards: np.ndarray) -> "Thresholds":
        """The monotone rule, rising or falling, that earns most of the `rewards` [n, choices]."""
        edges = np.quantile(confidence, np.arange(1, _BINS) / _BINS)
        earned = np.zeros((_BINS, rewards.shape[1]))
        np.add.at(earned, np.digitize(confidence, edges), rewards)
        rules = _best_rising(earned), _best_rising(earned[::-1])[::-1]
        return cls(edges, max(rules, key=lambda actions: earned[np.arange(_BINS), actions].sum()))

    def choose(self, confidence: np.ndarray) -> np.ndarray:
        return self.actions[np.digitize(confidence, self.edges)]


def _best_rising(earned: np.ndarray) -> np.ndarray:
    """The non-decreasing actions [bins] with the largest total of `earned` [bins, choices]."""
    totals = earned.copy()
    for index in range(1, len(totals)):
        totals[index] += np.maximum.accumulate(totals[index - 1])
    actions = [totals[-1].argmax()]
    for row in totals[-2::-1]:
        actions.append(row[: actions[-1] + 1].argmax())
    return np.array(actions[::-1])

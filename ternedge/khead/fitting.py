"""From a table and a price per step to a trained head, using training and validation blocks only."""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import torch
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tqdm import trange

from ternedge.errors import TernedgeError
from ternedge.khead.evaluation import at_actions
from ternedge.khead.head import HIDDEN, AdaptiveKHead, seeded_head
from ternedge.khead.table import BlockTable
from ternedge.khead.trainer import KHeadConfig, train_logged

_PENALTIES = np.logspace(-1, 8, 28)
_SEARCH_STEPS = 10
_SEARCH_RANGE = 1e5  # the ratio of the largest lambda tried to the smallest


@dataclass(frozen=True)
class Fitter:
    training: BlockTable
    validation: BlockTable
    ternary: bool = True
    hidden: int = HIDDEN
    config: KHeadConfig = field(default_factory=KHeadConfig)

    def at_cost(self, cost: float) -> AdaptiveKHead:
        """A head for the reward `quality - cost * K`: the better on validation of two.

        One learns the logged rewards. Where those are mostly the luck of a block's words it memorises them,
        so the other learns only the part that a regression on the state predicts.
        """
        heads = [self._train(quality, cost) for quality in (self._smoothed, self.training.quality)]
        rewards = self.validation.rewards(cost)
        return max(heads, key=lambda head: at_actions(rewards, _actions(head, self.validation)).mean())

    def within_budget(self, budget: float, progress: bool = False) -> tuple[float, AdaptiveKHead]:
        """By bisection, the least lambda whose head has a mean K of at most `budget` on validation."""
        choices = np.array(self.training.k_choices)
        if not budget >= choices[0]:
            raise TernedgeError(f"a mean K of {budget} is below the smallest choice, {choices[0]}")
        slopes = np.diff(self.training.quality) / np.diff(choices)
        high = 2 * float(np.abs(slopes).max()) + 1e-6  # no block is worth a further step at this price
        low, best = high / _SEARCH_RANGE, None
        for _ in trange(_SEARCH_STEPS, unit="head", disable=not progress):
            cost = math.sqrt(low * high)
            head = self.at_cost(cost)
            if choices[_actions(head, self.validation)].mean() <= budget:
                high, best = cost, head
            else:
                low = cost
        return high, best or self.at_cost(high)

    @cached_property
    def _smoothed(self) -> np.ndarray:
        """Ridge regression on the gain from each K to the next, each with its own leave-one-out penalty."""
        states, gains = self.training.hidden.astype(np.float64), np.diff(self.training.quality)
        ridge = make_pipeline(StandardScaler(), RidgeCV(_PENALTIES, alpha_per_target=True))
        predicted = ridge.fit(states, gains).predict(states).reshape(gains.shape)
        return np.pad(predicted.cumsum(1), ((0, 0), (1, 0)))

    def _train(self, quality: np.ndarray, cost: float) -> AdaptiveKHead:
        states, choices = self.training.hidden, self.training.k_choices
        head = seeded_head(states.shape[1], self.hidden, choices, self.ternary, self.config.seed)
        return train_logged(head, states, quality - cost * np.array(choices), self.config)


def _actions(head: AdaptiveKHead, table: BlockTable) -> np.ndarray:
    return head(torch.tensor(table.hidden)).argmax(-1).numpy()

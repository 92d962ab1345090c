from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy.optimize import linprog

from ternedge.khead import K_CHOICES
from ternedge.khead.intervals import Jackknife
from ternedge.khead.rivals import Thresholds, mix_quality, mix_steps


@pytest.mark.parametrize("seed", range(10))
def test_the_mix_solves_its_linear_programme(seed):
    random = np.random.default_rng(seed)
    fixed, mean_k = random.normal(np.linspace(-2, 0, 5), 0.5), random.uniform(1, 16, 1)
    quality = random.uniform(fixed.min(), fixed.max(), 1)
    shares = {"A_eq": [[1] * 5], "b_eq": [1]}
    best, least = (
        linprog(-fixed, [K_CHOICES], mean_k, **shares),
        linprog(K_CHOICES, [-fixed], -quality, **shares),
    )
    assert mix_quality(fixed[None], K_CHOICES, mean_k) == pytest.approx(-best.fun)
    assert mix_steps(fixed[None], K_CHOICES, quality) == pytest.approx(least.fun)


def test_a_quality_that_no_mix_reaches_is_priced_as_the_best_fixed_k():
    assert mix_steps(np.array([[-1, 0.1, 0]]), (1, 2, 4), np.array([0.5])) == [2]


@pytest.mark.parametrize("seed", range(5))
def test_thresholds_are_the_best_monotone_rule(seed):
    level = np.arange(400) % 4
    rewards = np.random.default_rng(seed).normal(size=(400, 3))
    rules = [rule[::way] for rule in combinations_with_replacement(range(3), 4) for way in (1, -1)]
    best = max(rewards[range(400), np.take(rule, level)].sum() for rule in rules)
    assert rewards[range(400), Thresholds.tuned(level, rewards).choose(level)].sum() == pytest.approx(best)


def test_intervals_cover_the_truth_when_blocks_of_a_group_move_together():
    random = np.random.default_rng(0)
    group = np.repeat(np.arange(12), random.integers(10, 60, 12))
    samples = random.normal(size=(600, 12))[:, group] + random.normal(size=(600, len(group)))
    covered = [each.low < 0 < each.high for each in map(Jackknife(group).mean, samples)]
    assert 0.92 < np.mean(covered) < 0.98

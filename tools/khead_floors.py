"""Measure the K-head's training: on synthetic tables whose best policy is known, or on a logged TABLE.

python tools/khead_floors.py [TABLE.npz]
"""

import argparse
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from ternedge.khead import (
    K_CHOICES,
    BlockTable,
    KHeadConfig,
    reinforce_step_count_loss,
    sweep_costs,
    synthetic_table,
)
from ternedge.khead.baselines import RewardBaseline
from ternedge.khead.evaluation import at_actions
from ternedge.khead.head import seeded_head
from ternedge.khead.intervals import Jackknife
from ternedge.khead.sweep import COSTS, Sweep
from ternedge.tables import aligned


def earned(sweep: Sweep, table: BlockTable, cost: float) -> np.ndarray:
    """The reward in `table` of the head's K, for each held-out block."""
    return at_actions(table.rewards(cost), np.searchsorted(table.k_choices, sweep.picks[cost].numpy()))


def shares_of_best_gain(config: KHeadConfig) -> tuple[Sweep, list[float]]:
    """At each lambda, the ternary head's expected gain over the best fixed K, as a share of the best policy's."""
    table, expected = synthetic_table(seed=config.seed)
    sweep = sweep_costs(table, config=config)
    truth = replace(table, nll=-expected).split(config.seed)[2]
    shares = []
    for cost in COSTS:
        best, fixed = truth.rewards(cost).max(1).mean(), truth.rewards(cost).mean(0).max()
        shares.append(float((earned(sweep, truth, cost).mean() - fixed) / (best - fixed)))
    return sweep, shares


def gradient_variance(clusters: int, batches: int = 300) -> float:
    """The summed variance of REINFORCE's gradient at a new head, on five clusters whose rewards are 1 apart."""
    generator = torch.Generator().manual_seed(0)
    cluster = torch.randint(5, (2000,), generator=generator)
    states = torch.randn(5, 16, generator=generator)[cluster] + 0.3 * torch.randn(
        2000, 16, generator=generator
    )
    rewards = 0.5 * torch.randn(2000, len(K_CHOICES), generator=generator) - cluster[:, None]
    head, baseline = seeded_head(16, 32, K_CHOICES, False, seed=0), RewardBaseline.clustered(states, clusters)
    gradients = []
    for rows in torch.randint(2000, (batches, 256), generator=generator):
        policy = head.policy(states[rows])
        action = torch.multinomial(policy.probs, 1, generator=generator).squeeze(1)
        reward = rewards[rows, action]
        expected = baseline.step(states[rows], reward)
        loss = reinforce_step_count_loss(policy.log_prob(action), reward, expected, policy.entropy(), 0)
        gradients.append(torch.cat([g.flatten() for g in torch.autograd.grad(loss, list(head.parameters()))]))
    return float(torch.stack(gradients).var(0).sum())


def on_synthetic(seeds: int) -> None:
    ratio = gradient_variance(clusters=8) / gradient_variance(clusters=1)
    print(f"gradient variance, per-cluster baseline over scalar: {ratio:.2f}")
    print(f"share of the best policy's gain, and mean K, at lambda {COSTS}")
    for seed in range(seeds):
        for gradient in ("exact", "reinforce"):
            sweep, shares = shares_of_best_gain(KHeadConfig(gradient=gradient, seed=seed))
            pairs = zip(shares, sweep.report.outcomes, strict=True)
            cells = (f"{share:7.1%} {outcome.head.mean_k.value:5.2f}" for share, outcome in pairs)
            print(f"seed {seed}  {gradient:<10}", *cells, flush=True)


def explained_shares(table: BlockTable) -> list[list[str]]:
    """How much of the gain from each K to the next can be predicted at all, on the validation blocks."""
    training, validation, _ = table.split()
    models = {
        "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(0, 7, 15))),
        "kernel machine": make_pipeline(StandardScaler(), SVR(C=0.3)),
        "forest": make_pipeline(
            PCA(32, random_state=0), ExtraTreesRegressor(min_samples_leaf=10, random_state=0)
        ),
    }
    rows = [["R squared", *(f"K={low} to {high}" for low, high in pairwise(table.k_choices))]]
    gains = list(zip(np.diff(training.quality).T, np.diff(validation.quality).T, strict=True))
    for name, model in models.items():
        scores = (model.fit(training.hidden, seen).score(validation.hidden, new) for seen, new in gains)
        rows.append([name, *(f"{score:.3f}" for score in scores)])
    return rows


def on_table(table: BlockTable) -> None:
    print(aligned(explained_shares(table), "<" + ">" * (len(table.k_choices) - 1)), flush=True)
    usual, floating = sweep_costs(table), sweep_costs(table, ternary=False)
    reinforced = sweep_costs(table, config=KHeadConfig(gradient="reinforce"))
    held_out = usual.held_out
    rows = [["lambda", "held-out reward", "ternary less float", "exact less REINFORCE"]]
    for cost in COSTS:
        own = earned(usual, held_out, cost)
        columns = [own, *(own - earned(other, held_out, cost) for other in (floating, reinforced))]
        rows.append([str(cost), *(f"{Jackknife(held_out.group_index).mean(each):.4f}" for each in columns)])
    print(aligned(rows, "<>>>"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", nargs="?")
    parser.add_argument("--seeds", type=int, default=2, help="synthetic tables")
    arguments = parser.parse_args()
    if arguments.table:
        on_table(BlockTable.load(arguments.table))
    else:
        on_synthetic(arguments.seeds)

from dataclasses import replace

import numpy as np
import pytest
import torch

from ternedge import TernedgeError
from ternedge.khead import KHeadConfig, sweep_costs, synthetic_table
from ternedge.khead.evaluation import evaluate
from ternedge.khead.sweep import COSTS
from tools.khead_floors import shares_of_best_gain

QUICK = {"hidden": 32, "config": KHeadConfig(steps=100)}


def test_the_ternary_head_nears_the_best_policy_at_every_lambda():
    sweep, shares = shares_of_best_gain(KHeadConfig())
    outcomes = sweep.report.outcomes
    assert min(shares) >= 0.95
    assert (np.diff([outcome.head.mean_k.value for outcome in outcomes]) < 0).all()
    assert all(outcome.beats_mix and outcome.beats_threshold for outcome in outcomes)
    assert all(outcome.diagnostic.spearman > 0.7 for outcome in outcomes)
    assert "NOT" not in sweep.report.verdict()


def test_states_without_signal_earn_no_claim():
    table, _ = synthetic_table(2000)
    shuffled = replace(table, hidden=np.random.default_rng(1).permutation(table.hidden))
    report = sweep_costs(shuffled, ternary=False, **QUICK).report
    assert "does NOT beat a random mix" in str(report)
    assert "does NOT beat the tuned confidence threshold" in str(report)


def test_arbitrary_policies_are_seldom_credited():
    parts = replace(synthetic_table(400)[0], confidence=None).split()
    reports = [evaluate(parts, {cost: torch.randn(100, 5) for cost in COSTS[:2]}) for _ in range(30)]
    assert sum(any(outcome.beats_mix for outcome in report.outcomes) for report in reports) <= 1


def test_a_constant_policy_ties_with_the_mix():
    report = evaluate(synthetic_table(400)[0].split(), {0.1: torch.eye(5)[[2] * 100]})
    assert report.outcomes[0].head.steps_saved.value == pytest.approx(0, abs=1e-9)
    assert not report.outcomes[0].beats_mix


def test_held_out_blocks_do_not_shape_the_head():
    table, _ = synthetic_table(400)
    held_out = np.isin(table.confidence, table.split()[2].confidence)[:, None]
    changed = replace(table, nll=np.where(held_out, -table.nll, table.nll), hidden=table.hidden + held_out)
    first, second = (sweep_costs(each, [0.1], ternary=False, **QUICK).heads[0.1] for each in (table, changed))
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def test_a_budget_is_nearly_spent():
    (outcome,) = sweep_costs(synthetic_table(3000)[0], budget=4, ternary=False, **QUICK).report.outcomes
    assert 3.2 < outcome.head.mean_k.value < 4.3


@pytest.mark.parametrize("options", [{"costs": []}, {"costs": [-1]}, {"costs": [np.nan]}, {"budget": 0.5}])
def test_impossible_prices_are_refused(options):
    with pytest.raises(TernedgeError, match=r"lambda|below the smallest"):
        sweep_costs(synthetic_table(100)[0], **options)

"""The lambda sweep: one head for each price of a step, judged on held-out blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from tqdm import tqdm

from ternedge.errors import TernedgeError
from ternedge.khead.evaluation import evaluate
from ternedge.khead.fitting import Fitter
from ternedge.khead.head import HIDDEN, AdaptiveKHead
from ternedge.khead.report import SweepReport
from ternedge.khead.table import BlockTable
from ternedge.khead.trainer import KHeadConfig

COSTS = (0.01, 0.05, 0.1, 0.5)


@dataclass(frozen=True)
class Sweep:
    """`heads` by their lambda, and the K [held-out blocks] that each one picks, as its file will."""

    report: SweepReport
    heads: dict[float, AdaptiveKHead]
    held_out: BlockTable
    picks: dict[float, Tensor]


def sweep_costs(
    table: BlockTable,
    costs: Sequence[float] = COSTS,
    *,
    budget: float | None = None,
    ternary: bool = True,
    hidden: int = HIDDEN,
    config: KHeadConfig | None = None,
    progress: bool = False,
) -> Sweep:
    """Train a head for each lambda in `costs`. With a `budget`, search for the one lambda of that mean K."""
    config = config or KHeadConfig()
    if not costs or not all(0 <= cost < math.inf for cost in costs):
        raise TernedgeError(f"each lambda must be a finite number, 0 or more, not {list(costs)}")
    parts = training, validation, held_out = table.split(config.seed)
    fitter = Fitter(training, validation, ternary, hidden, config)
    if budget is None:
        wanted = tqdm(sorted(set(costs)), unit="head", disable=not progress)
        heads = {cost: fitter.at_cost(cost) for cost in wanted}
    else:
        heads = dict([fitter.within_budget(budget, progress)])
    logits = {cost: head.exported_logits(torch.tensor(held_out.hidden)) for cost, head in heads.items()}
    picks = {cost: torch.tensor(table.k_choices)[each.argmax(-1)] for cost, each in logits.items()}
    return Sweep(evaluate(parts, logits), heads, held_out, picks)

"""Scoring heads and their rivals on held-out blocks."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from ternedge.khead.diagnostic import diagnose
from ternedge.khead.intervals import Estimate, Jackknife
from ternedge.khead.report import Outcome, Point, SweepReport
from ternedge.khead.rivals import Thresholds, mix_quality, mix_steps
from ternedge.khead.table import BlockTable

_ERROR_RATE = 0.05
_BUCKETS = 5


def evaluate(parts: Sequence[BlockTable], logits: Mapping[float, Tensor]) -> SweepReport:
    """`parts` is a table's split, and `logits` holds each lambda's head on the held-out part."""
    training, validation, held_out = parts
    seen = BlockTable.join([training, validation])
    # Bonferroni: with several tries at a gain, each must be surer.
    judge = _Judge(held_out, Jackknife(held_out.group_index, 1 - _ERROR_RATE / len(logits)))
    return SweepReport(
        blocks=(len(training), len(validation), len(held_out)),
        held_out_groups=int(held_out.group_index.max() + 1),
        fixed={k: judge.point(np.full(len(held_out), action)) for action, k in enumerate(held_out.k_choices)},
        outcomes=tuple(judge.outcome(cost, head_logits, seen) for cost, head_logits in logits.items()),
    )


def at_actions(values: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """[n]: each row of `values` [n, choices] at its action."""
    return values[np.arange(len(values)), actions]


class _Judge:
    """The mix is the best one for these very blocks, which can only understate a head's gain."""

    def __init__(self, table: BlockTable, jackknife: Jackknife) -> None:
        self.table, self.jackknife = table, jackknife
        self.choices, self.quality = table.k_choices, table.quality
        ranks = (-self.quality[:, 0]).argsort().argsort()
        self.bucket = ranks * _BUCKETS // len(table)

    def point(self, actions: np.ndarray) -> Point:
        k, quality = np.take(self.choices, actions), at_actions(self.quality, actions)
        saved = self.jackknife.estimate(
            lambda fixed, k, quality: 1 - k / mix_steps(fixed, self.choices, quality),
            self.quality,
            k,
            quality,
        )
        return Point(self.jackknife.mean(k), self.jackknife.mean(quality), saved)

    def outcome(self, cost: float, logits: Tensor, seen: BlockTable) -> Outcome:
        estimate, rewards = self.jackknife.estimate, self.table.rewards(cost)
        actions = logits.argmax(-1).numpy()
        head, k = self.point(actions), np.take(self.choices, actions)

        def mixed(fixed: np.ndarray, mean_k: np.ndarray) -> np.ndarray:
            return mix_quality(fixed, self.choices, mean_k)

        threshold = over_threshold = None
        if seen.confidence is not None and self.table.confidence is not None:
            rival = Thresholds.tuned(seen.confidence, seen.rewards(cost)).choose(self.table.confidence)
            threshold = self.point(rival)
            over_threshold = self.jackknife.mean(at_actions(rewards, actions) - at_actions(rewards, rival))
        own = at_actions(self.quality, actions)
        return Outcome(
            cost,
            head,
            mix=Point(head.mean_k, estimate(mixed, self.quality, k), Estimate(0.0, 0.0, 0.0)),
            threshold=threshold,
            oracle=self.point(rewards.argmax(1)),
            over_mix=estimate(lambda fixed, k, own: own - mixed(fixed, k), self.quality, k, own),
            over_threshold=over_threshold,
            diagnostic=diagnose(logits, self.choices, self.bucket),
        )

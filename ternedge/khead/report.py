"""What a sweep found on held-out blocks, as text and as a table."""

import csv
from dataclasses import dataclass

from ternedge.files import PathLike, replacing
from ternedge.khead.diagnostic import Diagnostic
from ternedge.khead.intervals import Estimate
from ternedge.tables import aligned

_ROUNDING = 1e-9  # a head that always picks one K ties with it, up to this


@dataclass(frozen=True)
class Point:
    """A policy's cost and quality. `steps_saved` is a share of the fixed-K mix's at that quality."""

    mean_k: Estimate
    quality: Estimate
    steps_saved: Estimate


@dataclass(frozen=True)
class Outcome:
    """One value of lambda, `cost`. The threshold and the oracle aim at the same reward as the head.

    `mix` spends the head's mean K. `over_mix` is the head's quality less the mix's, and `over_threshold` is
    its reward less the threshold's.
    """

    cost: float
    head: Point
    mix: Point
    threshold: Point | None
    oracle: Point
    over_mix: Estimate
    over_threshold: Estimate | None
    diagnostic: Diagnostic

    @property
    def beats_mix(self) -> bool:
        return self.over_mix.low > _ROUNDING

    @property
    def beats_threshold(self) -> bool:
        return self.over_threshold is not None and self.over_threshold.low > _ROUNDING


@dataclass(frozen=True)
class SweepReport:
    """`blocks` counts training, validation and held-out ones. `fixed` holds the policy of each single K."""

    blocks: tuple[int, int, int]
    held_out_groups: int
    fixed: dict[int, Point]
    outcomes: tuple[Outcome, ...]

    def rows(self) -> list[tuple[float | None, str, Point]]:
        rows: list[tuple[float | None, str, Point]] = [
            (None, f"fixed K={k}", p) for k, p in self.fixed.items()
        ]
        for outcome in self.outcomes:
            for policy in ("head", "mix", "threshold", "oracle"):
                if point := getattr(outcome, policy):
                    rows.append((outcome.cost, policy, point))
        return rows

    def verdict(self) -> str:
        over_mix = [outcome for outcome in self.outcomes if outcome.beats_mix]
        over_threshold = [outcome for outcome in self.outcomes if outcome.beats_threshold]
        if over_mix:
            savings = "; ".join(f"{o.head.steps_saved:.1%} at lambda {o.cost:.3g}" for o in over_mix)
            first = f"The head beats a random mix of fixed K. Steps saved at equal quality: {savings}."
        else:
            first = "The head does NOT beat a random mix of fixed K: no gain can be told from noise."
        if over_threshold:
            costs = ", ".join(f"{outcome.cost:.3g}" for outcome in over_threshold)
            second = f"It beats the tuned confidence threshold at lambda {costs}."
        elif self.outcomes[0].threshold:
            second = "It does NOT beat the tuned confidence threshold."
        else:
            second = "The table has no 'confidence', so no threshold was tried."
        return f"{first}\n{second}"

    def write_csv(self, path: PathLike) -> None:
        measures = ("mean_k", "quality", "steps_saved")
        with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file)
            writer.writerow(
                ["lambda", "policy", *(m + end for m in measures for end in ("", "_low", "_high"))]
            )
            for cost, policy, point in self.rows():
                estimates = (getattr(point, measure) for measure in measures)
                writer.writerow(
                    [cost, policy, *(f"{x:.6g}" for e in estimates for x in (e.value, e.low, e.high))]
                )

    def __str__(self) -> str:
        training, validation, held_out = self.blocks
        policies = [("lambda", "policy", "mean K", "quality, nats", "steps saved")]
        for cost, policy, point in self.rows():
            label = f"{cost:.3g}" if policy == "head" else ""
            saved = f"{point.steps_saved:.1%}" if cost is not None and policy != "mix" else ""
            mean_k = f"{point.mean_k:.2f}" if cost is not None else f"{point.mean_k.value:.0f}"
            policies.append((label, policy, mean_k, f"{point.quality:.3f}", saved))
        difficulty = [("lambda", "mean K by fifth of difficulty, easiest first", "Spearman")]
        for outcome in self.outcomes:
            buckets = "".join(f"{k:7.2f}" for k in outcome.diagnostic.mean_k)
            difficulty.append((f"{outcome.cost:.3g}", buckets, f"{outcome.diagnostic.spearman:.2f}"))
        heading = (
            f"{held_out:,} held-out blocks in {self.held_out_groups:,} groups; {training:,} for training, "
            f"{validation:,} for validation.\n"
            "In brackets: 95% intervals, widened to hold for every lambda at once."
        )
        return "\n\n".join([heading, aligned(policies, "<<>>>"), aligned(difficulty, "<>>"), self.verdict()])

"""A sweep's two pictures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ternedge.files import PathLike, replacing
from ternedge.khead.intervals import Estimate
from ternedge.khead.report import Point, SweepReport
from ternedge.khead.rivals import mix_quality

_POLICIES = {  # label, colour, marker
    "oracle": ("per-block oracle", "#009e73", "^"),
    "threshold": ("confidence threshold", "#e69f00", "s"),
    "head": ("K-head", "#0072b2", "o"),
}
_GREY = "#555555"


def plot_pareto(report: SweepReport, path: PathLike) -> None:
    """Quality against mean K. Beside it are the steps saved, as small gains do not show at that scale."""
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    front, savings = figure.subplots(1, 2, width_ratios=(3, 2))
    choices, fixed = list(report.fixed), list(report.fixed.values())
    qualities = np.tile([point.quality.value for point in fixed], (len(fixed), 1))
    front.plot(choices, mix_quality(qualities, choices, np.array(choices)), c=_GREY, lw=1, label="random mix")
    _draw_points(front, fixed, "fixed K", _GREY, "D")
    for place, (policy, (label, colour, marker)) in enumerate(_POLICIES.items()):
        points = [getattr(outcome, policy) for outcome in report.outcomes]
        if all(points):
            _draw_points(front, points, label, colour, marker)
            values, errors = _bars([point.steps_saved for point in points])
            spots = np.arange(len(points)) + 0.18 * (place - 1)
            savings.errorbar(spots, values, errors, fmt=marker, c=colour, capsize=3)
    for outcome in report.outcomes:
        spot = outcome.head.mean_k.value, outcome.head.quality.value
        style = {"textcoords": "offset points", "color": _POLICIES["head"][1]}
        front.annotate(f"λ={outcome.cost:.3g}", spot, (2, -16), **style)
    front.set(xlabel="mean K", ylabel=f"quality: minus the gap to K={choices[-1]}, nats", xticks=choices)
    front.legend(loc="lower right", frameon=False)
    savings.axhline(0, c=_GREY, lw=1)
    savings.set_xticks(range(len(report.outcomes)), [f"{outcome.cost:.3g}" for outcome in report.outcomes])
    savings.set(xlabel="λ", ylabel="steps saved against the mix, at equal quality")
    savings.yaxis.set_major_formatter(PercentFormatter(1))
    _save(figure, f"Quality against cost on {report.blocks[-1]:,} held-out blocks, with 95% intervals", path)


def plot_difficulty(report: SweepReport, path: PathLike) -> None:
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    axes = figure.subplots()
    for outcome in report.outcomes:
        mean_k, spearman = outcome.diagnostic.mean_k, outcome.diagnostic.spearman
        fifths = range(1, len(mean_k) + 1)
        axes.plot(fifths, mean_k, "o-", label=f"λ={outcome.cost:.3g}, Spearman {spearman:.2f}")
        axes.set_xticks(fifths)
    choices = list(report.fixed)
    axes.set_yscale("log", base=2)
    axes.set_yticks(choices, map(str, choices))
    axes.set(
        xlabel=f"fifth of difficulty (the block's gap at K={choices[0]}), easiest first", ylabel="mean K"
    )
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    _save(figure, "Do harder blocks get more steps?", path)


def _draw_points(axes: Axes, points: Sequence[Point], label: str, colour: str, marker: str) -> None:
    x, x_errors = _bars([point.mean_k for point in points])
    y, y_errors = _bars([point.quality for point in points])
    axes.errorbar(x, y, y_errors, x_errors, fmt=marker, c=colour, ms=5, elinewidth=1, label=label)


def _bars(estimates: Sequence[Estimate]) -> tuple[list[float], list[float]]:
    return [each.value for each in estimates], [each.high - each.value for each in estimates]


def _save(figure: Figure, title: str, path: PathLike) -> None:
    figure.suptitle(title)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.2)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)

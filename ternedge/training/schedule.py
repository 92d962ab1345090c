"""How the rates and the rounding change over a run. They depend on the step alone, so a checkpoint holds neither."""

import math

import torch
from torch import Tensor, nn

from ternedge.nn.layers import named_sites
from ternedge.nn.sites import Site

_WARMUP = 0.1
_LARGE_WEIGHT = 0.25
_FEWEST_TRITS, _MOST_EARLY, _EARLY_SPAN = 32, 0.25, 0.4


class Schedule:
    """`optimizer` is from `make_optimizer`: one group of vectors, then a group for each matrix."""

    def __init__(
        self, model: nn.Module, optimizer: torch.optim.Optimizer, rate: float, ease_in: float
    ) -> None:
        self._optimizer, self._rate, self._ease_in = optimizer, rate, ease_in
        self._sites = [(site, weight) for _, site, weight in named_sites(model)]
        self._early = _early_filters(self._sites)
        self._peaks: list[float] = []

    @torch.no_grad()
    def begin_epoch(self) -> None:
        """Adam's steps are of one size, and would never flip a trit of a very large matrix, so its rate is raised."""
        matrices = (group["params"][0] for group in self._optimizer.param_groups[1:])
        sizes = (float(matrix.float().square().mean().sqrt()) for matrix in matrices)
        self._peaks = [self._rate * max(1.0, size / _LARGE_WEIGHT) for size in sizes]

    def begin_step(self, step: int, steps: int) -> None:
        vectors, *matrices = self._optimizer.param_groups
        vectors["lr"] = self._rate * _rise_and_fall((step + 0.5) / steps)
        for group, peak in zip(matrices, self._peaks, strict=True):
            group["lr"] = peak * _rise_and_fall((step + 0.5) / (steps * self._span(group["params"][0])))
        for site, weight in self._sites if self._ease_in else ():
            site.rounding = min((step + 1) / (self._ease_in * steps * self._span(weight)), 1.0)

    def end(self) -> None:
        for site, _ in self._sites:
            site.rounding = 1.0

    def _span(self, weight: Tensor) -> float:
        return _EARLY_SPAN if weight in self._early else 1.0


def _early_filters(sites: list[tuple[Site, Tensor]]) -> set[Tensor]:
    """The weights that go through the whole schedule in the first part of the run.

    One flip turns a filter of a few trits into another filter, and flips go on for as long as it trains. Once it
    stops, the other layers can adapt to it. That pays only if they hold most of the weights.
    """
    small = {w for site, w in sites if site.packed and w.ndim > 2 and w[0].numel() < _FEWEST_TRITS}
    few = sum(w.numel() for w in small) <= _MOST_EARLY * sum(w.numel() for _, w in sites)
    return small if few else set()


def _rise_and_fall(done: float) -> float:
    """Up for the first tenth, then down to zero along a cosine."""
    if done < _WARMUP:
        return done / _WARMUP
    return 0.5 + 0.5 * math.cos(math.pi * (min(done, 1.0) - _WARMUP) / (1 - _WARMUP))

"""A site is one product of activations and low-bit weights, with what training has learnt of its ranges."""

from collections.abc import Callable
from enum import IntEnum

import torch
from torch import Tensor, nn

from ternedge.errors import TernedgeError
from ternedge.nn.grids import Grid
from ternedge.nn.quantizers import RowQuantizer, eight_bit_rows, round_rows, round_to_grid, ternary_rows

_ACTIVATIONS = ("int8", "ternary", "dynamic", "indices")
_RANGE_DECAY = 0.02
_MAGNITUDE_DECAY = 0.05
# The three-level step with the least squared error for a normal variable, and for its ReLU,
# as a multiple of E[x^2] / E[|x|].
_SIGNED_STEP, _UNSIGNED_STEP = 0.98, 0.67
# Observing costs a small model a tenth of its step, so after the first steps of an epoch it is done on one in seven.
_FIRST_STEPS, _PERIOD = 32, 7
_PRODUCTS = ("Addmm", "Mm", "Bmm", "Conv", "Embedding", "Mkldnn", "Cudnn")


class _Stage(IntEnum):
    UNSEEN = 0
    SEEN = 1  # but so far only without autograd, which is what tells the next two apart
    FIRST = 2  # takes the model's own input, which keeps 8 bits
    HIDDEN = 3


@torch.library.custom_op("ternedge::mark", mutates_args=())
def mark(x: Tensor, site: int) -> Tensor:
    """The identity. In a captured graph, it shows which product belongs to which site."""
    return x.clone()


mark.register_fake(lambda x, site: torch.empty_like(x))


class Site(nn.Module):
    """Rounds a product's input and weights, and observes ranges while in train mode.

    `activations` is "int8", "ternary", "dynamic", or "indices" for an embedding. A site has buffers and no
    parameters, so an optimiser made before conversion still holds everything that trains.
    """

    mode: Tensor
    stage: Tensor
    input_range: Tensor
    magnitude: Tensor
    output_range: Tensor

    def __init__(self, activations: str, packed: bool, weight: Tensor) -> None:
        super().__init__()
        self.activations, self.packed = activations, packed
        self.marker: int | None = None  # set while a graph is captured
        self.rounding = 1.0  # how far the weights are taken towards their levels, in train mode
        self._steps = 0
        mode = [_ACTIVATIONS.index(activations), packed]
        self.register_buffer("mode", torch.tensor(mode, device=weight.device))
        self.register_load_state_dict_pre_hook(_refuse_another_mode)
        if self.static:
            self.register_buffer("stage", torch.zeros((), dtype=torch.int64, device=weight.device))
            for name, shape in (("input_range", (2,)), ("magnitude", ()), ("output_range", (2, len(weight)))):
                self.register_buffer(name, torch.zeros(shape, device=weight.device))

    def train(self, mode: bool = True) -> "Site":
        self._steps = 0
        return super().train(mode)

    @property
    def static(self) -> bool:
        return self.activations in ("int8", "ternary")

    @property
    def calibrated(self) -> bool:
        least = _Stage.FIRST if self.activations == "ternary" else _Stage.SEEN
        return not self.static or int(self.stage) >= least

    @property
    def weight_quantizer(self) -> RowQuantizer:
        return ternary_rows if self.packed else eight_bit_rows

    def grid(self) -> Grid:
        """Three levels are {0, 1, 2} steps for an input that is hardly ever negative, else {-1, 0, 1}."""
        low, high = self.input_range.tolist()
        if self.activations == "int8" or int(self.stage) != _Stage.HIDDEN:
            return Grid.spanning(low, high)
        signed = -low > 0.25 * high
        return Grid(float(self.magnitude) * (_SIGNED_STEP if signed else _UNSIGNED_STEP), int(signed), top=2)

    def forward(self, product: Callable[[Tensor, Tensor], Tensor], x: Tensor, weight: Tensor) -> Tensor:
        """`product(x, weight)` on rounded values."""
        if self.marker is not None:
            return product(mark(x, self.marker), weight)
        if self.activations == "indices":
            return self._rounded(product(x, weight))
        rounded = self._rounded(weight.flatten(1))
        # Filters keep their memory format, as that selects torch's faster channels-last kernels.
        weight = torch.empty_like(weight).copy_(rounded.view_as(weight)) if weight.ndim > 2 else rounded
        if self.activations == "dynamic":
            return product(round_rows(x, eight_bit_rows), weight)
        unseen = int(self.stage) == _Stage.UNSEEN
        if not (self.training and x.numel() and (self._is_due() or unseen)):
            return product(x if unseen else round_to_grid(x, self.grid()), weight)
        if not self._observe_input(x, unseen):
            return product(x, weight)  # NaN or infinity: let the loss show it
        y = product(round_to_grid(x, self.grid()), weight)
        self._observe_output(y.detach(), y.ndim - weight.ndim + 1, unseen)
        return y

    def extra_repr(self) -> str:
        return _describe(self.activations, self.packed)

    def _rounded(self, rows: Tensor) -> Tensor:
        rounded = round_rows(rows, self.weight_quantizer)
        return rows.lerp(rounded, self.rounding) if self.training and self.rounding < 1 else rounded

    def _is_due(self) -> bool:
        """Passes without autograd calibrate, so they always are."""
        self._steps += 1
        return self._steps <= _FIRST_STEPS or self._steps % _PERIOD == 0 or not torch.is_grad_enabled()

    def _observe_input(self, x: Tensor, unseen: bool) -> bool:
        values = x.detach().float()
        extremes = torch.stack([values.amin(), values.amax()])
        if not extremes.isfinite().all():
            return False
        _follow(self.input_range, extremes, unseen)
        if self.activations == "ternary" and (total := float(values.abs().sum())):
            magnitude = (values.square().sum() / total).to(self.magnitude)
            self.magnitude.lerp_(magnitude, _MAGNITUDE_DECAY if self.magnitude else 1.0)
        if int(self.stage) < _Stage.FIRST:
            known = _Stage.HIDDEN if _follows_a_product(x) else _Stage.FIRST
            self.stage.fill_(known if torch.is_grad_enabled() else _Stage.SEEN)
        return True

    def _observe_output(self, y: Tensor, channel_axis: int, unseen: bool) -> None:
        others = [axis for axis in range(y.ndim) if axis != channel_axis]
        extremes = [y.amin(others), y.amax(others)] if others else [y, y]
        _follow(self.output_range, torch.stack(extremes), unseen)


def _refuse_another_mode(site: Site, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Weights that were trained for other activations would load, and silently answer worse."""
    stored = state.get(f"{prefix}mode", site.mode).tolist()
    if stored != site.mode.tolist():
        activations = dict(enumerate(_ACTIVATIONS)).get(stored[0])
        raise TernedgeError(
            f"{prefix.removesuffix('.').removesuffix('.site')} was saved with {_describe(activations, stored[1])}, "
            f"and this model has {site.extra_repr()}: ternarize it with the same options"
        )


def _describe(activations: str | None, packed: bool) -> str:
    return f"weights={'ternary' if packed else 'int8'}, activations={activations}"


def _follow(bounds: Tensor, extremes: Tensor, unseen: bool) -> None:
    """Widen at once and narrow slowly, so the bounds cover recent batches and every use of a shared layer."""
    extremes = extremes.to(bounds)
    bounds.lerp_(extremes, 1.0 if unseen else _RANGE_DECAY)
    bounds[0].clamp_(max=extremes[0])
    bounds[1].clamp_(min=extremes[1])


def _follows_a_product(x: Tensor) -> bool:
    """Whether autograd's history of `x` holds a matrix product, a convolution or an embedding."""
    pending, seen = [x.grad_fn], set()
    while pending:
        step = pending.pop()
        if step is not None and step not in seen:
            if step.name().startswith(_PRODUCTS):
                return True
            seen.add(step)
            pending += [source for source, _ in step.next_functions]
    return False

"""Per-channel affine maps, and how one folds into a layer's final step.

`g2 * (g1 * x + o1) + o2 = (g2 * g1) * x + (g2 * o1 + o2)`, so a bias, a BatchNorm and any scaling by
constants are together one gain and one offset on the integer sum.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, fx

from ternedge.nn.grids import Grid
from ternedge.nn.lowering.capture import arguments, operator_name, value_of
from ternedge.nn.lowering.constants import Constants

_SMALLEST_MULTIPLIER = 2.0**-21  # keeps an integer bias of 256 codes within its limit


@dataclass(frozen=True)
class Affine:
    """`gain * x + offset`, in float64, one value a channel."""

    gain: Tensor
    offset: Tensor

    def then(self, after: "Affine") -> "Affine":
        return Affine(after.gain * self.gain, after.gain * self.offset + after.offset)


def batch_norm_of(node: fx.Node, constants: Constants) -> tuple[fx.Node, Affine] | None:
    """If `node` is the result of a BatchNorm in eval mode: its input, and its map along axis 1."""
    source = node.all_input_nodes[0] if operator_name(node) == "getitem" and node.args[1] == 0 else None
    if source is None or operator_name(source) != "_native_batch_norm_legit_no_training":
        return None
    given = arguments(source)
    if not all(given[name] in constants for name in ("weight", "bias", "running_mean", "running_var")):
        return None
    gain = (
        constants.exact(given["weight"], 1.0) / (constants.exact(given["running_var"]) + given["eps"]).sqrt()
    )
    return given["input"], Affine(
        gain, constants.exact(given["bias"]) - gain * constants.exact(given["running_mean"])
    )


def next_affine(
    node: fx.Node, channel_axis: int, constants: Constants
) -> tuple[list[fx.Node], Affine] | None:
    """If all that happens to `node` is an affine map of its channels: the nodes that do it, and the map."""
    if len(node.users) != 1:
        return None
    (user,) = node.users
    if (
        len(user.users) == 1
        and channel_axis == 1
        and (norm := batch_norm_of(next(iter(user.users)), constants))
    ):
        return [user, *user.users], norm[1]
    name, rank = operator_name(user), value_of(node).ndim
    if name not in ("add", "sub", "mul", "div") or user.kwargs or len(user.args) != 2:
        return None
    other = user.args[0] if user.args[1] is node and name in ("add", "mul") else user.args[1]
    if other not in constants or value_of(user).dtype != torch.float32:
        return None
    constant = constants.exact(other)
    sizes = [1] * (rank - constant.ndim) + list(constant.shape)
    per_channel = len(sizes) == rank and sizes[channel_axis] == constant.numel()
    if not per_channel or sizes[channel_axis] not in (1, value_of(node).shape[channel_axis]):
        return None
    constant = constant.flatten()
    if name in ("add", "sub"):
        return [user], Affine(torch.ones_like(constant), constant if name == "add" else -constant)
    return [user], Affine(constant if name == "mul" else 1 / constant, torch.zeros_like(constant))


def final_step(
    weights: np.ndarray, affine: Affine, source_top: int, result: Grid | None
) -> tuple[dict[str, np.ndarray], int]:
    """The `weights`, `multiplier` and `bias` that turn a sum into `affine(sum)` on `result`, and `output_zero`."""
    gain, offset = (np.broadcast_to(part.numpy(), len(weights)) for part in (affine.gain, affine.offset))
    reach = np.abs(weights).sum(axis=1, dtype=np.float64) * source_top  # no sum is larger
    if result is None:
        constant = np.abs(gain) * reach <= 2.0**-30 * np.abs(offset) + 1e-30
        multiplier = np.where(constant, 1.0, gain).astype(np.float32)
        bias, zero = (offset / multiplier).astype(np.float32), 0
    elif result.port == "t3":
        constant, zero = np.zeros(len(weights), bool), 0
        multiplier, bias = _thresholds(gain / result.scale, offset / result.scale + result.zero, reach)
    else:
        gain, offset, zero = gain / result.scale, offset / result.scale, result.zero
        constant = np.abs(gain) * reach < 2.0**-4
        gain = np.where(constant, 2.0**-8, np.copysign(np.maximum(np.abs(gain), _SMALLEST_MULTIPLIER), gain))
        saturated = np.minimum(256 / np.abs(gain) + reach, 2**30)
        multiplier, bias = (
            gain.astype(np.float32),
            np.rint(np.clip(offset / gain, -saturated, saturated)).astype(np.int32),
        )
    if constant.any():
        weights = np.where(constant[:, None], np.int8(0), weights)
    return {"weights": weights, "multiplier": multiplier, "bias": bias}, zero


def _thresholds(gain: np.ndarray, offset: np.ndarray, reach: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A final step whose three levels change at exactly the sums where `round(gain * sum + offset)` does.

    Merely rounding the bias would move both by up to half a unit, which matters for sums of few small codes.
    With `s = sign * sum`, levels 1 and 2 begin at the integers `first` and `first + gap`. The step
    `(s + b) * 0.5 / u` has them begin above `u` and `3u`. For `j = first + b = gap // 2 + 1`, the choice
    `3u = j + gap - 0.5` lies between the right pair of integers, and so does `u`.
    """
    sign, slope = np.where(gain < 0, -1, 1), np.maximum(np.abs(gain), 1e-200)
    first = np.clip(np.floor((0.5 - offset) / slope) + 1, -reach, reach + 1)
    gap = np.clip(np.ceil((1.5 - offset) / slope), first, reach + 1) - first
    j = gap // 2 + 1
    return (sign * 1.5 / (j + gap - 0.5)).astype(np.float32), (sign * (j - first)).astype(np.int32)

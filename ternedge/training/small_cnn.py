"""A ready-made convolutional network for images and signals, with their scaling inside the graph."""

import math
from collections.abc import Sequence
from typing import Any

from torch import Tensor, nn

from ternedge.errors import TernedgeError
from ternedge.training.scaling import Standardizer

# The axes of one row: channels, height and width, or a signal's length.
AXES = ("hw", "chw", "hwc", "l", "cl", "lc")
_CHANNELS = (32, 64)  # of the first stage, and of every later one
# By the count of spatial axes: the layers, kernel size, pooling, and the most positions left for the head.
_STAGES: dict[int, tuple[Any, Any, Any, int, int, int]] = {
    1: (nn.Conv1d, nn.BatchNorm1d, nn.MaxPool1d, 7, 4, 8),
    2: (nn.Conv2d, nn.BatchNorm2d, nn.MaxPool2d, 3, 2, 64),
}


class ChannelsFirst(nn.Module):
    """From rows whose axes are `axes` to torch's own layout."""

    def __init__(self, axes: str) -> None:
        super().__init__()
        self.axes = axes

    def forward(self, x: Tensor) -> Tensor:
        if "c" not in self.axes:
            return x.unsqueeze(1)
        return x if self.axes[0] == "c" else x.movedim(-1, 1)


def guess_axes(row_shape: Sequence[int]) -> str:
    """Channels are the shorter end. Two axes are an image, unless one is over four times the other."""
    if not 1 <= len(row_shape) <= 3:
        raise TernedgeError(f"the CNN takes rows of 1 to 3 axes, not of shape {list(row_shape)}")
    channels_first = row_shape[0] <= row_shape[-1]
    if len(row_shape) == 3:
        return "chw" if channels_first else "hwc"
    if len(row_shape) == 1:
        return "l"
    return "hw" if max(row_shape) <= 4 * min(row_shape) else "cl" if channels_first else "lc"


def make_small_cnn(x: Tensor, outputs: int, hidden: Sequence[int], axes: str) -> nn.Sequential:
    """Two stages or more of convolution, BatchNorm, ReLU and pooling, then fully connected layers.

    It is float, and scales each channel as the training rows `x` need. Its layers are conv1, ..., hidden1,
    ..., output.
    """
    if axes not in AXES or len(axes) != x.ndim - 1:
        raise TernedgeError(f"the axes {axes!r} do not describe rows of shape {list(x.shape[1:])}")
    model = nn.Sequential()
    model.add_module("layout", ChannelsFirst(axes))
    x = model(x)
    model.add_module("scaling", Standardizer(x))
    width, *sizes = x.shape[1:]
    convolution, norm, pool, kernel, shrink, most_positions = _STAGES[len(sizes)]
    stage = 0
    while stage < 2 or math.prod(sizes) > most_positions:
        channels = _CHANNELS[min(stage, 1)]
        stage += 1
        model.add_module(
            f"conv{stage}", convolution(width, channels, kernel, padding=kernel // 2, bias=False)
        )
        model.add_module(f"conv{stage}_norm", norm(channels))
        model.add_module(f"conv{stage}_relu", nn.ReLU())
        window = tuple(shrink if size >= 2 * shrink else 1 for size in sizes)
        if max(window) > 1:
            model.add_module(f"conv{stage}_pool", pool(window))
        width, sizes = channels, [size // step for size, step in zip(sizes, window, strict=True)]
    model.add_module("flatten", nn.Flatten())
    width *= math.prod(sizes)
    for number, size in enumerate(hidden, 1):
        model.add_module(f"hidden{number}", nn.Linear(width, size, bias=False))
        model.add_module(f"hidden{number}_norm", nn.BatchNorm1d(size))
        model.add_module(f"hidden{number}_relu", nn.ReLU())
        width = size
    model.add_module("output", nn.Linear(width, outputs))
    return model

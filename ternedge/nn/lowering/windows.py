"""The geometry of convolutions and pools, always as two dimensions: a 1-D signal is an image of height 1."""

from dataclasses import asdict, dataclass
from typing import Any

from torch import fx

from ternedge.nn.lowering.capture import arguments, operator_name, value_of


@dataclass(frozen=True)
class Window:
    """`pads` is top, left, bottom, right."""

    kernel_shape: list[int]
    strides: list[int]
    dilations: list[int]
    pads: list[int]

    def attributes(self) -> dict[str, Any]:
        return asdict(self)


def conv_window(node: fx.Node, kernel: list[int]) -> Window:
    given, rank = arguments(node), len(kernel)
    dilations = _each(given["dilation"], rank)
    if isinstance(given["padding"], str):
        totals = [d * (k - 1) * (given["padding"] == "same") for k, d in zip(kernel, dilations, strict=True)]
        before, after = [total // 2 for total in totals], [total - total // 2 for total in totals]
    else:
        before = after = _each(given["padding"], rank)
    return _planar(kernel, _each(given["stride"], rank), dilations, before, after)


def pool_window(node: fx.Node) -> Window | None:
    """None where the windows are not all alike, or depend on a size that is dynamic."""
    given, rank = arguments(node), 1 if "1d" in operator_name(node) else 2
    result = value_of(node)[0] if isinstance(value_of(node), tuple | list) else value_of(node)
    sizes, counts = value_of(given["self"]).shape[2:], result.shape[2:]
    static = all(isinstance(size, int) for size in sizes)
    if len(sizes) != rank or len(node.all_input_nodes) > 1:
        return None
    if "output_size" in given:
        if not static or any(size % count for size, count in zip(sizes, counts, strict=True)):
            return None
        kernel = [size // count for size, count in zip(sizes, counts, strict=True)]
        return _planar(kernel, kernel, [1] * rank, [0] * rank, [0] * rank)
    kernel, dilations = _each(given["kernel_size"], rank), _each(given.get("dilation", 1), rank)
    strides = _each(given["stride"] or kernel, rank)
    before = after = _each(given["padding"], rank)
    if given["ceil_mode"]:  # as explicit padding, because runtimes disagree on its last window
        if not static:
            return None
        axes = zip(sizes, counts, kernel, strides, dilations, before, strict=True)
        after = [max((count - 1) * s + d * (k - 1) + 1 - size - pad, 0) for size, count, k, s, d, pad in axes]
    if any(pad >= size for pad, size in zip(after, kernel, strict=True)):  # onnxruntime refuses these
        return None
    return _planar(kernel, strides, dilations, before, after)


def _each(value: int | list[int], rank: int) -> list[int]:
    values = [value] if isinstance(value, int) else list(value)
    return values * rank if len(values) == 1 else values


def _planar(
    kernel: list[int], strides: list[int], dilations: list[int], before: list[int], after: list[int]
) -> Window:
    one, none = [1] * (2 - len(kernel)), [0] * (2 - len(kernel))
    return Window(one + kernel, one + strides, one + dilations, none + before + none + after)

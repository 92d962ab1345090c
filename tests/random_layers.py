"""A random valid layer of any operator, with operands that reach every code."""

import numpy as np

from ternedge.format.layer import Layer
from ternedge.format.operators import TOP_CODE, add_scales
from ternedge.format.packing import pack


def random_case(operator, rng, batch=3):
    def pick(low, high, size=None):
        return rng.integers(low, high + 1, size).tolist()

    image = operator.kind in ("Conv", "MaxPool", "Mean")
    group, kernel, channels = pick(1, 3) if operator.kind == "Conv" else 1, pick(1, 3, 2), pick(1, 40)
    fan_in = channels * kernel[0] * kernel[1] if image else channels
    outputs, top = group * pick(1, 9), TOP_CODE.get(operator.source, 255)
    choices = {
        "fan_in": fan_in,
        "kernel_shape": kernel,
        "strides": pick(1, 2, 2),
        "dilations": pick(1, 2, 2) if operator.kind == "Conv" else [1, 1],
        "pads": [pick(0, size - 1) for size in kernel * 2],
        "group": group,
        "axes": [1, 2],
        "input_scale": 2.0**-5 * pick(1, 3),
        "input_zero": pick(0, 1 if "t3" in (operator.source, operator.result) else 255),
        "output_zero": 2 * pick(0, TOP_CODE.get(operator.result, 0) // 2),
        **dict(zip(("a_scale", "b_scale"), add_scales(*2 * rng.random(2)), strict=True)),
        **{f"{x}_zero": pick(0, 255) for x in "ab"},
    }
    largest = 1 if operator.packed else 127
    weights = rng.integers(-largest, largest + 1, (outputs, fan_in), dtype=np.int8)
    spread = largest * top * fan_in**0.5 / 2
    # Powers of two put many results on exact half steps.
    multiplier = 2.0 ** np.round(np.log2(TOP_CODE.get(operator.result, 1) / spread) - rng.random(outputs))
    tensors = {
        "weights": pack(weights) if operator.packed else weights,
        "multiplier": multiplier * rng.choice([1, -1, 0.7], outputs),
        "bias": rng.normal(0, spread, outputs),
        "centre": rng.normal(0, 1, fan_in),
        "gain": rng.choice([1, -0.5, 0.7], fan_in),
        "table": rng.uniform(0, 256, 256),
    }
    layer = Layer(
        "layer",
        operator,
        {name: choices[name] for name in operator.attributes},
        {name: tensors[name].astype(dtype) for name, dtype in operator.tensors.items()},
    )
    shape = (batch, 7, 6, channels * group) if image else (batch, 4, channels)
    if operator.source == "i64":
        return layer, [rng.integers(0, outputs, shape)]
    if operator.source in TOP_CODE:
        return layer, [rng.integers(0, top + 1, shape, dtype=np.uint8) for _ in operator.operands]
    return layer, [(rng.integers(-400, 400, shape) * 2.0**-6).astype(np.float32)]

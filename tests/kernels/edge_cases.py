"""Layers and operands on every edge of the kernels' tiles, blocks and vectors, for any operator."""

from itertools import cycle, islice

import numpy as np

from ternedge.format.layer import Layer
from ternedge.format.operators import OPERATORS, TOP_CODE, add_scales
from ternedge.format.packing import pack
from ternedge.kernels.skipping import MOST_INPUTS

# Lists of coprime lengths, cycled together, so that each edge of one size meets several of the others.
FAN_INS = [1, 4, 5, 15, 16, 17, 33, 63, 64, 65, 127, 128, 129, 513, 784, 961, 1025]
OUTPUTS = [1, 5, 7, 8, 9, 10, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 192]
ROWS = [0, 1, 2, 3, 4, 5, 7, 8, 9, 12, 15, 16, 17, 33, 64, 65, 131]
SIZES = [0, 1, 15, 16, 17, 31, 32, 33, 63, 64, 65, 257, 4097, 300_001]


def window(kernel=(3, 3), strides=(1, 1), dilations=(1, 1), pads=(1, 1, 1, 1)):
    return {"kernel_shape": kernel, "strides": strides, "dilations": dilations, "pads": pads}


POINTWISE = window((1, 1), pads=(0, 0, 0, 0))
# Input [n, h, w, c], outputs, group and window.
CONVOLUTIONS = [
    ((2, 9, 11, 1), 32, 1, window()),
    ((1, 15, 14, 3), 64, 1, window((7, 7), (2, 2), pads=(3, 3, 3, 3))),
    ((1, 9, 8, 64), 65, 1, window()),
    ((3, 5, 6, 16), 16, 1, window(strides=(2, 2))),
    ((2, 6, 7, 128), 33, 1, POINTWISE),
    ((2, 6, 7, 21), 9, 1, POINTWISE),
    ((1, 7, 7, 64), 8, 1, window((1, 1), (2, 2), pads=(0, 0, 0, 0))),
    ((1, 3, 3, 5), 4, 1, window((1, 1), pads=(2, 0, 0, 1))),
    ((1, 1, 150, 33), 17, 1, window((1, 7), pads=(0, 3, 0, 3))),
    ((2, 8, 9, 6), 10, 1, window((3, 2), (1, 2), (2, 3), (1, 4, 0, 2))),
    ((1, 2, 1, 70), 5, 1, window((5, 5), pads=(2, 2, 2, 2))),
    ((2, 5, 5, 12), 15, 3, window()),
    ((1, 4, 5, 128), 68, 2, window()),
    ((1, 4, 5, 8), 8, 4, POINTWISE),
    ((1, 5, 5, 4), 8, 4, window()),
    ((0, 5, 5, 4), 8, 1, window()),
    ((0, 5, 5, 4), 4, 4, window()),
    ((2, 6, 7, 2), 2, 2, window()),
    ((1, 12, 11, 64), 64, 64, window(strides=(2, 2))),
    ((2, 9, 9, 97), 97, 97, window((3, 5), (1, 2), (3, 2), (4, 0, 1, 5))),
    ((1, 14, 14, 35), 35, 35, window((14, 13), pads=(0, 0, 0, 0))),
    ((1, 40, 40, 32), 32, 32, window()),
]


def make_layer(operator, rng, trits=None, **given):
    """Multipliers that are powers of two put many results on exact half steps."""
    top = TOP_CODE.get(operator.source, 255)
    attributes = {
        "input_scale": float(np.float32(rng.choice([2.0**-5, 0.03]))),
        "input_zero": int(rng.choice([0, rng.integers(min(top, TOP_CODE.get(operator.result, 255)) + 1)])),
        "output_zero": int(rng.integers(TOP_CODE.get(operator.result, 0) + 1)),
        **dict(zip(("a_scale", "b_scale"), add_scales(*2 * rng.random(2)), strict=True)),
        **{f"{x}_zero": int(rng.integers(256)) for x in "ab"},
        **given,
    }
    tensors = {"table": rng.permutation(256)}
    if trits is not None:
        outputs, attributes["fan_in"] = trits.shape
        spread = top * trits.shape[1] ** 0.5 / 2
        scale = 2.0 ** np.round(np.log2(TOP_CODE.get(operator.result, 1) / spread) - 2 * rng.random(outputs))
        tensors["weights"], tensors["bias"] = pack(trits), rng.normal(0, spread, outputs)
        tensors["centre"], tensors["gain"] = rng.choice([0, 0, 1, -0.7], (2, trits.shape[1]))
        tensors["multiplier"] = scale * rng.choice([1, -1, 0.7], outputs)
    return Layer(
        operator.name,
        operator,
        {name: attributes[name] for name in operator.attributes},
        {name: tensors[name].astype(dtype) for name, dtype in operator.tensors.items()},
    )


def random_trits(rng, outputs, fan_in):
    return rng.integers(-1, 2, (outputs, fan_in), dtype=np.int8)


def random_operand(operator, rng, shape):
    if operator.source in TOP_CODE:
        return rng.integers(0, TOP_CODE[operator.source] + 1, shape, dtype=np.uint8)
    return (rng.integers(-400, 600, shape) * 2.0**-6).astype(np.float32)


def _linear(operator, rng):
    for fan_in, outputs, rows in islice(zip(cycle(FAN_INS), cycle(OUTPUTS), cycle([*ROWS[::-1], 1])), 38):
        layer = make_layer(operator, rng, random_trits(rng, outputs, fan_in))
        yield layer, [random_operand(operator, rng, (rows, fan_in))]
    layer = make_layer(operator, rng, random_trits(rng, 40, 24))
    for shape in [(24,), (2, 3, 24), (2, 0, 24)]:
        yield layer, [random_operand(operator, rng, shape)]
    yield from _sparse_linear(operator, rng)
    if operator.result == "f32":
        yield from _extreme_linear(operator, rng)


def _sparse_linear(operator, rng):
    """Layers large enough for a kernel to pass over zeros, and rows from all zeros to none."""
    sizes = [(256, 256), (257, 383), (271, 385), (1031, 272), (MOST_INPUTS, 256)]
    for (fan_in, outputs), rows, kept in zip(
        cycle(sizes), [1, 2, 3, 7, 64, 70] * 2, cycle([0.5, 1, 0, 0.05, 0.9, 0.5, 0.3])
    ):
        x = random_operand(operator, rng, (rows, fan_in))
        x *= rng.random(x.shape) < kept
        yield make_layer(operator, rng, random_trits(rng, outputs, fan_in), input_zero=0), [x]


def _extreme_linear(operator, rng):
    top = TOP_CODE.get(operator.source, 255)
    dtype = random_operand(operator, rng, 0).dtype
    single = np.eye(256, dtype=np.int8)[[0, 31, 32, 63, 64, 127, 128, 255]]
    yield make_layer(operator, rng, single, input_zero=0), [np.eye(256, dtype=dtype)]
    uniform = np.repeat(np.int8([1, -1]), 8)[:, None].repeat(4096, axis=1)
    for code in (top, 0):
        yield make_layer(operator, rng, uniform, input_zero=0), [np.full((15, 4096), code, dtype)]
    for value in (top, -top)[: 1 + (dtype == np.float32)]:
        wide = uniform[:, :300].repeat(16, axis=0)
        yield make_layer(operator, rng, wide, input_zero=0), [np.full((1, 300), value, dtype)]
    if dtype == np.float32:
        row = random_operand(operator, rng, 70)
        yield (
            make_layer(operator, rng, random_trits(rng, 9, 70)),
            [row * np.float32([[1], [1e3], [0], [1e-38], [1e30]])],
        )


def _conv(operator, rng):
    for shape, outputs, group, geometry in CONVOLUTIONS:
        fan_in = shape[3] // group * int(np.prod(geometry["kernel_shape"]))
        layer = make_layer(operator, rng, random_trits(rng, outputs, fan_in), group=group, **geometry)
        yield layer, [random_operand(operator, rng, shape)]
    layer = make_layer(operator, rng, random_trits(rng, 260, 9 * 31), group=1, input_zero=0, **window())
    yield layer, [random_operand(operator, rng, (2, 6, 7, 31)) * (rng.random(31) < 0.5)]
    for taps in (128, 129):  # the most that a depthwise sum can hold in 16 bits, and one more
        geometry = window((1, taps), pads=(0, 0, 0, 0))
        layer = make_layer(operator, rng, np.ones((3, taps), np.int8), group=3, input_zero=0, **geometry)
        yield layer, [np.full((1, 1, taps, 3), TOP_CODE[operator.source], np.uint8)]


def _max_pool(operator, rng):
    for shape, _, _, geometry in [*CONVOLUTIONS, ((1, 4, 4, 0), 0, 0, window())]:
        yield make_layer(operator, rng, **geometry), [random_operand(operator, rng, shape)]


def _embedding(operator, rng):
    for fan_in, entries, shape in zip(FAN_INS, cycle([1, 7, 50]), cycle([(), (0,), (9,), (2, 5)])):
        yield (
            make_layer(operator, rng, random_trits(rng, entries, fan_in)),
            [rng.integers(-entries, entries, shape)],
        )


def _elementwise(operator, rng):
    for shape in [*SIZES, (), (2, 3, 5, 7)]:
        yield (
            make_layer(operator, rng),
            [np.asarray(random_operand(operator, rng, shape)) for _ in operator.operands],
        )


def _softmax(operator, rng):
    for width, rows, spread in zip(OUTPUTS, cycle([3, 1, 0, 9]), cycle([1, 0, 1e-3, 20, 1e30])):
        yield make_layer(operator, rng), [random_operand(operator, rng, (rows, width)) * np.float32(spread)]


def edge_cases(name):
    """A list of `(layer, operands)`, the same on every call."""
    operator = OPERATORS[name]
    kinds = {
        "Linear": _linear,
        "Conv": _conv,
        "MaxPool": _max_pool,
        "Embedding": _embedding,
        "Softmax": _softmax,
    }
    return list(kinds.get(operator.kind, _elementwise)(operator, np.random.default_rng(list(name.encode()))))

"""The operators of our ONNX domain: their names, inputs, attributes and arithmetic.

An operator is named `Kind_source_result`. Source and result are ports:

    u8    uint8 codes, 0 to 255
    t3    uint8 codes, 0 to 2
    f32   float32; as the source of a Linear, quantized to u8 on the way in
    std   float32, taken to `(x - centre) * gain`, each with one value an input, and then as f32
    dyn   float32, quantized to u8 with one scale per row
    i64   int64 indices

Every float operation below is one IEEE float32 operation, and `round` takes halves to even.

    quantize(x)   clip(round(x / input_scale) + input_zero, 0, top)
    sum           the exact integer total of (code - input_zero) * weight
    u8 or t3      clip(round(float32(sum + bias) * multiplier) + output_zero, 0, top)     bias is int32
    f32           (float32(sum) + bias) * multiplier                                      bias is float32

`bias` and `multiplier` have one value per output channel; a multiplier may be negative. Adding before
multiplying leaves nothing that a fused multiply-add could round differently.

Linear     `[..., fan_in]` to `[..., outputs]`. From `dyn`: `step = max(max|row|, 2**-100) / 127`,
           `code = round(x / step) + 128` with 128 as its zero, and the result is
           `(float32(sum) * step + bias) * multiplier`.
Conv       channels last, `[n, h, w, c]` to `[n, h', w', outputs]`. A row of weights runs over
           `(kernel row, kernel column, channel of the group)`. Padding counts as `input_zero`.
           `pads` is top, left, bottom, right.
Embedding  `[...]` to `[..., fan_in]`: `float32(weights[index]) * multiplier[index]`.
Quantize   `quantize(x)`, any shape.
Lookup     `table[code]`, any shape; the table has 256 entries.
Add        two tensors of one shape: `clip(round((a - a_zero) * a_scale + (b - b_zero) * b_scale)
           + output_zero, 0, 255)`. The scales come from `add_scales`, which makes every order of
           evaluation in float32 give the same code.
MaxPool    channels last; padding never wins.
Mean       `float32(sum over axes of (code - input_zero)) / float32(count) * input_scale`, axes kept.
Softmax    along the last axis, with `t = max((x - max(x)) * log2(e), -100)` and `n = round(t)`: `e = p * 2**(n + 32)`,
           or 0 where `n` is -100, and the result is `e / float32(sum of int64(e))`. `p` is the Taylor series
           of `2**(t - n)` to the sixth power, by Horner's rule. The sum is of integers, so it has no order.

Linear, Conv and Embedding hold packed trits, `[outputs, ceil(fan_in / 5)]`. Linear8, Conv8 and Embedding8
are the same with plain int8 weights, `[outputs, fan_in]`.
"""

import math
import struct
from dataclasses import dataclass
from itertools import product

DOMAIN = "ai.ternedge"
DOMAIN_VERSION = 1
OPSET = 18
IR_VERSION = 8

TOP_CODE = {"u8": 255, "t3": 2}
PORT_DTYPE = {
    "u8": "uint8",
    "t3": "uint8",
    "f32": "float32",
    "std": "float32",
    "dyn": "float32",
    "i64": "int64",
}
SMALLEST_ROW_PEAK = 2.0**-100
LOG2_E, LEAST_EXPONENT, SUM_BITS = math.log2(math.e), -100, 32
EXP2_TERMS = tuple(math.log(2) ** power / math.factorial(power) for power in range(6, -1, -1))
EXP2_SCALES = (0.0, *(2.0 ** (n + SUM_BITS) for n in range(LEAST_EXPONENT + 1, 1)))  # by `n - LEAST_EXPONENT`
INPUT_VECTORS = ("centre", "gain")
WINDOW = ("kernel_shape", "strides", "dilations", "pads")

# The type of each attribute, and for lists their length (None: any).
FLOAT_ATTRIBUTES = frozenset({"input_scale", "a_scale", "b_scale"})
LIST_ATTRIBUTES = {"kernel_shape": 2, "strides": 2, "dilations": 2, "pads": 4, "axes": None}


@dataclass(frozen=True)
class Operator:
    """One signature. A node's inputs are its `operands`, then its constant `tensors`; it has one output."""

    kind: str
    source: str
    result: str
    packed: bool = True

    @property
    def name(self) -> str:
        return f"{self.kind}{'' if self.packed else '8'}_{self.source}_{self.result}"

    @property
    def operands(self) -> tuple[str, ...]:
        return ("a", "b") if self.kind == "Add" else ("x",)

    @property
    def tensors(self) -> dict[str, str]:
        """The dtype of each constant input, in the node's order."""
        if self.kind in ("Linear", "Conv"):
            bias = "float32" if self.result == "f32" else "int32"
            scaling = dict.fromkeys(INPUT_VECTORS if self.source == "std" else (), "float32")
            return {"weights": "int8", "multiplier": "float32", "bias": bias, **scaling}
        if self.kind == "Embedding":
            return {"weights": "int8", "multiplier": "float32"}
        return {"table": PORT_DTYPE[self.result]} if self.kind == "Lookup" else {}

    @property
    def attributes(self) -> tuple[str, ...]:
        """All are required. Those in neither FLOAT_ATTRIBUTES nor LIST_ATTRIBUTES are integers."""
        scaled = ("input_scale", "input_zero")
        source = {"f32": scaled, "std": scaled, "dyn": ()}.get(self.source, ("input_zero",))
        result = () if self.result == "f32" else ("output_zero",)
        return {
            "Linear": ("fan_in", *source, *result),
            "Conv": ("fan_in", *WINDOW, "group", *source, *result),
            "Embedding": ("fan_in",),
            "Quantize": source,
            "Lookup": (),
            "Add": ("a_scale", "a_zero", "b_scale", "b_zero", *result),
            "MaxPool": WINDOW,
            "Mean": ("axes", *scaled),
            "Softmax": (),
        }[self.kind]


def add_scales(a: float, b: float) -> tuple[float, float]:
    """The float32 scales nearest to these with which no Add comes close to a half step.

    They are multiples of `1 / n` for an odd `n`, so every total is `1 / 2n` or more from a half. Values stay
    below `256 * (a + b + 1)`, and `n` is the largest for which eight roundings of those cannot bridge that gap.
    Neither the order of operations nor the rule for ties (away from zero in onnxruntime on Arm) then matters.
    """
    n = max(int(4096 / (a + b + 1)) - 1, 0) | 1
    return struct.unpack("2f", struct.pack("2f", round(a * n) / n, round(b * n) / n))


_RESULTS = ("u8", "t3", "f32")
_WEIGHTED = [
    *product(["Linear"], ["f32", "std", "u8", "t3"], _RESULTS),
    ("Linear", "dyn", "f32"),
    *product(["Conv"], ["u8", "t3"], _RESULTS),
    ("Embedding", "i64", "f32"),
]
OPERATORS = {
    operator.name: operator
    for operator in [
        *(Operator(*ports, packed) for packed in (True, False) for ports in _WEIGHTED),
        Operator("Quantize", "f32", "u8"),
        Operator("Quantize", "f32", "t3"),
        Operator("Lookup", "u8", "u8"),
        Operator("Lookup", "u8", "f32"),
        Operator("Add", "u8", "u8"),
        Operator("MaxPool", "u8", "u8"),
        Operator("Mean", "u8", "f32"),
        Operator("Softmax", "f32", "f32"),
    ]
}

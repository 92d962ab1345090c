"""The Rust-exact TernaryMLP as integer layers: `sign(sum)` is `clip(sum + 1, 0, 2)`, a three-level code."""

import math

import numpy as np
import torch

from ternedge.errors import TernedgeError
from ternedge.format.manifest import BATCH, TensorSpec
from ternedge.format.packing import pack
from ternedge.nn.finalized import FinalizedModel
from ternedge.nn.lowering.program import Program, aten
from ternedge.rust_compat import TernaryMLP


def finalize_mlp(mlp: TernaryMLP, threshold: float | None) -> FinalizedModel:
    """Takes int8 trits, or floats to quantize at `threshold`. Gives the output trits and the sums behind them."""
    program, shape = Program(), (BATCH, len(mlp.w1))
    x = program.graph.placeholder("x")
    if threshold is None:
        spec = TensorSpec("input", "int8", shape, (-1, 1))
        codes = program.call(aten.add.Tensor, program.call(aten.to.dtype, x, torch.int32), 1)
    else:
        if not 0 <= threshold < math.inf:
            raise TernedgeError(f"threshold must be a finite number of 0 or more, not {threshold}")
        spec = TensorSpec("input", "float32", shape)
        above, below = (
            program.constant(torch.tensor(value, dtype=torch.float32)) for value in (threshold, -threshold)
        )
        tests = program.call(aten.gt.Tensor, x, above), program.call(aten.ge.Tensor, x, below)
        codes = program.call(
            aten.add.Tensor, *(program.call(aten.to.dtype, test, torch.int32) for test in tests)
        )
    value = program.call(aten.to.dtype, codes, torch.uint8)
    for name, matrix, result, bias in (("w1", mlp.w1, "t3", np.int32), ("w2", mlp.w2, "f32", np.float32)):
        fan_in, outputs = matrix.shape
        tensors = {
            "weights": pack(matrix.T),
            "multiplier": np.ones(outputs, np.float32),
            "bias": np.zeros(outputs, bias),
        }
        value = program.layer(
            name, f"Linear_t3_{result}", [value], tensors, fan_in=fan_in, input_zero=1, output_zero=1
        )
    trits = program.call(aten.to.dtype, program.call(aten.sign.default, value), torch.int8)
    program.graph.output((trits, program.call(aten.to.dtype, value, torch.int32)))
    frozen = FinalizedModel(program.module(), (spec,), ("trits", "sums"), (), batched=True).eval()
    extremes = np.array([[-1], [1]]) * (1 if threshold is None else 2 * threshold)
    frozen.kind, frozen.example = "ternary_mlp", np.tile(extremes, len(mlp.w1)).astype(spec.dtype)
    return frozen

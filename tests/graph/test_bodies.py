import numpy as np
import onnx
import onnxruntime as ort
import pytest

from ternedge.format.operators import OPERATORS
from ternedge.graph.nodes import single_layer_model
from ternedge.parity.reference import apply_layer
from tests.random_layers import random_case


@pytest.mark.parametrize("name", OPERATORS)
def test_body_gives_the_reference_bits_at_every_optimisation_level(name):
    rng = np.random.default_rng(0)
    for batch in (0, 1, 5):
        layer, operands = random_case(OPERATORS[name], rng, batch)
        model = single_layer_model(layer, operands[0].ndim)
        onnx.shape_inference.infer_shapes(model, check_type=True, strict_mode=True)
        expected = apply_layer(layer, *operands)
        for level in ort.GraphOptimizationLevel.__members__.values():
            options = ort.SessionOptions()
            options.graph_optimization_level, options.intra_op_num_threads = level, 1
            session = ort.InferenceSession(model.SerializeToString(), options)
            (found,) = session.run(None, dict(zip(layer.operator.operands, operands, strict=True)))
            assert (found.shape, found.tobytes()) == (expected.shape, expected.tobytes())

import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from ternedge.runtime import twins
from ternedge.runtime.runners import load_runner

RANDOM = np.random.default_rng(0)


def one_layer(path, op_type, weights, shape, **attributes):
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, size)
        for name, size in (("x", shape), ("y", None))
    )
    constants = [
        numpy_helper.from_array(weights, "w"),
        numpy_helper.from_array(np.ones(len(weights), np.float32), "b"),
    ]
    node = helper.make_node(op_type, ["x", "w", "b"], ["y"], "layer", **attributes)
    graph = helper.make_graph([node], "one", [x], [y], constants)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8), path)
    return [RANDOM.standard_normal(shape, np.float32)]


@pytest.fixture
def gemm(path):
    """Gemm, which onnxruntime's own few-bit quantizer silently skips. Every format holds trits exactly."""
    return one_layer(path, "Gemm", RANDOM.integers(-1, 2, (24, 200)).astype(np.float32), [5, 200], transB=1)


def test_every_twin_is_smaller_and_answers_nearly_as_the_float_model(path, gemm, tmp_path):
    made = twins.make_twins(path, [gemm], tmp_path)
    assert list(made.files) == ["float32", "static int8", "dynamic int8", "4-bit", "2-bit"]
    (expected,) = load_runner(made.files.pop("float32"), "stock", 1)(*gemm)
    for file in made.files.values():
        (found,) = load_runner(file, "stock", 1)(*gemm)
        assert np.abs(found - expected).max() > 0
        # Without VNNI, onnxruntime's int8 products of full-scale weights saturate.
        assert np.corrcoef(found.ravel(), expected.ravel())[0, 1] > 0.8
        assert file.stat().st_size < path.stat().st_size / 3


def test_a_twin_that_stayed_float_is_not_a_baseline(path, gemm, tmp_path, monkeypatch):
    monkeypatch.setattr(twins, "_dynamic_int8", shutil.copy)
    made = twins.make_twins(path, [gemm], tmp_path)
    assert made.skipped == {"dynamic int8": "only 0 of its 1 layers run on integer kernels"}
    assert "dynamic int8" not in made.files


def test_only_static_int8_quantizes_convolutions(path, tmp_path):
    inputs = one_layer(path, "Conv", RANDOM.standard_normal((4, 3, 3, 3), np.float32), [1, 3, 8, 8])
    made = twins.make_twins(path, [inputs], tmp_path)
    assert list(made.files) == ["float32", "static int8"]
    assert all("in float" in reason for reason in made.skipped.values()) and len(made.skipped) == 3

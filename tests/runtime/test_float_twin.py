from collections import Counter

import numpy as np
import onnx
import torch

import ternedge as te
from ternedge.graph.reading import read_model
from ternedge.runtime.float_twin import make_float_twin
from ternedge.runtime.runners import load_runner
from ternedge.runtime.twins import save_optimized
from tools.architectures import fashion_cnn


def test_the_twin_of_a_cnn_has_the_operators_of_its_float_model_and_no_more(path, tmp_path):
    x = torch.rand(3, 1, 28, 28)
    te.export(te.ternarize(fashion_cnn()), x, path)
    onnx.save(make_float_twin(read_model(path)), tmp_path / "twin.onnx")
    twin = save_optimized(tmp_path / "twin.onnx", tmp_path / "plain.onnx", fuse=False)
    operators = Counter(node.op_type for node in onnx.load(twin).graph.node)
    assert {name: operators[name] for name in ("Conv", "MaxPool", "Gemm", "Relu", "Cast", "Mul")} == {
        **{"Conv": 2, "MaxPool": 2, "Gemm": 2, "Relu": 3},
        **{"Cast": 0, "Mul": 0},
    }
    (y,) = load_runner(twin, "stock", 1)(x.numpy())
    assert y.shape == (3, 10) and 0.01 < np.std(y) < 100

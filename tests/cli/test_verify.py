import json
from pathlib import Path

import numpy as np
import onnx


def test_a_recording_and_a_table_are_both_compared(ternedge, plants):
    report = json.loads(
        ternedge("verify", plants.model, plants.data, "--recording", plants.recording, "--json").out
    )
    rows = {item["inputs"]: item["rows"] for item in report["comparisons"]}
    assert report["ok"] and rows["given inputs"] == 400 and 70 < rows["recorded inputs"] <= 80


def test_a_recording_that_differs_in_one_bit_exits_with_3(ternedge, plants):
    arrays = dict(np.load(plants.recording))
    arrays["output_0"].view(np.int32)[5, 0] ^= 1
    np.savez("other.npz", **arrays)
    assert "FAILED" in ternedge("verify", plants.model, "--recording", "other.npz", status=3).out


def test_one_changed_weight_byte_exits_with_3(ternedge, plants):
    content = bytearray(plants.model.read_bytes())
    weights = next(
        x for x in onnx.load(plants.model).graph.initializer if x.data_type == onnx.TensorProto.INT8
    )
    content[content.index(weights.raw_data)] ^= 1
    Path("changed.onnx").write_bytes(content)
    assert "FAILED" in ternedge("verify", "changed.onnx", plants.data, status=3).out

import copy

import numpy as np
import onnx
import pytest

import ternedge as te
from ternedge.format.manifest import TensorSpec
from ternedge.graph.writing import seal
from ternedge.parity.comparison import Tally


def with_changed_weight(file):
    proto = onnx.load(file)
    tensor = next(item for item in proto.graph.initializer if item.name == "second:weights")
    tensor.raw_data = bytes([121 if tensor.raw_data[0] != 121 else 0]) + tensor.raw_data[1:]
    return proto


def test_every_engine_is_compared_on_every_row(small_export):
    verdict = te.verify(*small_export)
    given = [item for item in verdict.comparisons if item.inputs == "given inputs"]
    assert verdict.ok and not verdict.skipped and str(verdict).endswith("no bit differs")
    assert [(item.rows, item.against) for item in given] == [(300, "torch")] * 6


def test_saving_the_file_again_with_other_metadata_does_not_break_it(small_export, path):
    proto = onnx.load(small_export[0])
    proto.metadata_props.add(key="licence", value="ours")
    onnx.save(proto, path)
    assert te.verify(path).ok


def test_one_changed_weight_byte_fails_and_names_its_layer(small_export, path):
    onnx.save(with_changed_weight(small_export[0]), path)
    verdict = te.verify(path)
    assert (verdict.ok, verdict.first_divergence) == (False, "second")
    with pytest.raises(te.TernedgeError, match="changed or damaged"):
        te.load(path)


def test_a_change_under_a_fresh_digest_still_fails(small_export, path):
    path.write_bytes(seal(with_changed_weight(small_export[0])))
    verdict = te.verify(path)
    assert (verdict.ok, verdict.first_divergence) == (False, "second")


def test_a_live_model_that_differs_is_traced_to_its_layer(small_export):
    file, frozen, x = small_export
    other = copy.deepcopy(frozen)
    other.integer_layers()[1].weights.neg_()
    verdict = te.verify(file, other, x)
    assert (verdict.ok, verdict.first_divergence) == (False, "second")
    assert verdict.comparisons[-1].differing_rows > 250 and verdict.comparisons[-1].changed_decisions > 0


def test_a_runtime_that_computes_a_layer_wrongly_is_traced_to_it(small_export, path):
    proto = onnx.load(small_export[0])
    body = next(function for function in proto.functions if function.name == "Linear_u8_u8")
    next(node for node in body.node if node.op_type == "Add").op_type = "Sub"
    path.write_bytes(seal(proto))
    verdict = te.verify(path)
    assert (verdict.ok, verdict.first_divergence) == (False, "second")
    assert {item.ok for item in verdict.comparisons if "kernels" in item.engine} == {True}


def test_a_recording_replays_and_a_wrong_one_fails(small_export, tmp_path):
    file, frozen, x = small_export
    side = tmp_path / "answers.npz"
    te.record(frozen, x, side)
    assert te.verify(file, recording=side).comparisons[-1].rows == 300
    arrays = dict(np.load(side))
    arrays["output_0"][7, 0] += 1e-6
    np.savez(side, **arrays)
    verdict = te.verify(file, recording=side)
    assert not verdict.ok and verdict.comparisons[-1].differing_rows == 1
    side.write_bytes(side.read_bytes()[:100])
    with pytest.raises(te.TernedgeError, match="cannot read the recording"):
        te.verify(file, recording=side)


def test_no_rows_is_not_a_pass(small_export):
    with pytest.raises(te.TernedgeError, match="nothing to compare"):
        te.verify(small_export[0], inputs=small_export[2][:0])


@pytest.mark.parametrize(
    ("tolerance", "found", "ok"),
    [(0, 2.0, True), (0, 2.0000002, False), (0.05, 2.09, True), (0.05, 2.2, False), (0.05, np.nan, False)],
)
def test_tolerance_is_a_share_of_the_largest_value_and_nan_never_passes(tolerance, found, ok):
    tally = Tally(TensorSpec("y", "float32", ("batch", 2), tolerance=tolerance))
    tally.add(np.float32([[0, 2]]), np.float32([[0, found]]))
    assert tally.result("", "", "").ok is ok

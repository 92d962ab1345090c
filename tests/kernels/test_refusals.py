"""The library checks for itself, as a program in another language loads it with no Python in between."""

import numpy as np
import pytest
from onnx import helper, numpy_helper

import ternedge as te
from ternedge.format.operators import OPERATORS
from ternedge.kernels.entry import SETTING
from ternedge.runtime.library import instruction_set
from tests.kernels.bundles import bare_model
from tests.kernels.edge_cases import make_layer, random_trits, window
from tests.kernels.replay import open_session

pytestmark = pytest.mark.skipif(not instruction_set(), reason="there are no kernels for this CPU")


def model_of(name, fan_in=18, **attributes):
    rng = np.random.default_rng(0)
    return bare_model([make_layer(OPERATORS[name], rng, random_trits(rng, 4, fan_in), **attributes)])


def start(model):
    return open_session(model.SerializeToString(), te.kernel_library())


@pytest.mark.parametrize(
    ("attribute", "value", "rule"),
    [
        ("fan_in", 36, r"ceil\(fan_in / 5\) bytes"),
        ("fan_in", -1, "fan_in must lie"),
        ("group", 3, "group must divide"),
        ("strides", [0, 1], "strides must lie"),
        ("pads", [1, 1], "pads must have 4"),
        ("input_zero", 256, "not a code"),
    ],
)
def test_a_bad_attribute_names_the_layer(attribute, value, rule):
    model = model_of("Conv_u8_u8", group=1, **window())
    (stored,) = (each for each in model.graph.node[0].attribute if each.name == attribute)
    stored.CopyFrom(helper.make_attribute(attribute, value))
    with pytest.raises(Exception, match=f"layer 'case0' .*{rule}"):
        start(model)


@pytest.mark.parametrize(
    ("dtype", "value", "rule"),
    [(np.int8, 122, "weight byte"), (np.float32, np.nan, "NaN"), (np.int32, -(2**31), "bias is too large")],
)
def test_a_bad_constant_is_refused(dtype, value, rule):
    model = model_of("Linear_u8_u8")
    (tensor,) = (each for each in model.graph.initializer if numpy_helper.to_array(each).dtype == dtype)
    tensor.CopyFrom(numpy_helper.from_array(np.full(tensor.dims, value, dtype), tensor.name))
    with pytest.raises(Exception, match=rule):
        start(model)


@pytest.mark.parametrize(
    ("model", "x", "rule"),
    [
        (model_of("Linear_u8_u8"), np.zeros((2, 17), np.uint8), "fan_in values"),
        (model_of("Conv_u8_u8", group=1, **window()), np.zeros((1, 4, 4, 3), np.uint8), "channels"),
        (model_of("Embedding_i64_f32"), np.array([4]), "index is out of range"),
    ],
)
def test_a_bad_input_is_refused(model, x, rule):
    with pytest.raises(Exception, match=rule):
        start(model).run(None, {"x0": x})


def test_the_setting_switches_the_kernels_off_or_is_refused(monkeypatch):
    monkeypatch.setenv(SETTING, "none")
    assert instruction_set() is None
    monkeypatch.setenv(SETTING, "mmx")
    with pytest.raises(te.TernedgeError, match=f"{SETTING} must be .* or none"):
        instruction_set()

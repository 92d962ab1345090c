from dataclasses import replace

import numpy as np
import pytest

from ternedge import TernedgeError
from ternedge.format.operators import OPERATORS
from tests.random_layers import random_case


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("fan_in", lambda value: value + 5, "bytes a row"),
        ("fan_in", lambda value: 2**15 + 1, "the limit is 32,768"),
        ("input_zero", lambda value: 256, "not a code"),
        ("strides", lambda value: [0, 1], "strides must lie between"),
        ("pads", lambda value: [0], "pads is"),
        ("group", lambda value: 0, "group must divide"),
        ("weights", lambda value: np.full_like(value, 122), "out of range"),
        ("multiplier", lambda value: value * np.nan, "NaN"),
        ("multiplier", lambda value: value[1:], "one value per output"),
        ("bias", lambda value: np.full_like(value, -(2**31)), "too large"),
        ("bias", lambda value: value.astype(np.float32), "its tensors must be"),
    ],
)
def test_each_broken_rule_is_named(name, change, message):
    layer, _ = random_case(OPERATORS["Conv_u8_u8"], np.random.default_rng(0))
    field = "tensors" if name in layer.tensors else "attributes"
    values = getattr(layer, field)
    with pytest.raises(TernedgeError, match=message):
        replace(layer, **{field: values | {name: change(values[name])}})

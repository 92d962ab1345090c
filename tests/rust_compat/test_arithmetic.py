import numpy as np
import pytest

from ternedge.rust_compat.arithmetic import ordered_sum, quantize


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("shape", [(20_000,), (3000, 1), (300, 2), (300, 67)])
def test_sums_run_left_to_right_in_any_layout(shape, order):
    random = np.random.default_rng(0)
    terms = (random.normal(size=shape) * 10 ** random.uniform(-3, 3, shape)).astype(np.float32, order=order)
    total = np.float32(0)
    for term in terms:
        total = total + term
    np.testing.assert_array_equal(ordered_sum(terms), total)


def test_a_value_on_the_threshold_becomes_zero():
    values = np.float32([-0.6, -0.5, 0, 0.5, 0.6])
    assert quantize(values, np.float32(0.5)).tolist() == [-1, 0, 0, 0, 1]

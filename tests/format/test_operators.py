import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from ternedge.format.operators import add_scales


@settings(max_examples=40)
@given(st.floats(0.01, 40), st.floats(0.01, 40), st.integers(0, 255), st.integers(0, 255))
def test_no_order_of_evaluation_or_rule_for_ties_changes_an_add(a_ratio, b_ratio, a_zero, b_zero):
    a_scale, b_scale = map(np.float32, add_scales(a_ratio, b_ratio))
    assert abs(a_scale - a_ratio) < (a_ratio + b_ratio + 1) / 4096
    a, b = np.mgrid[:256, :256].astype(np.float32)
    exact = np.rint((a - a_zero).astype(np.float64) * a_scale + (b - b_zero).astype(np.float64) * b_scale)
    fused = a * a_scale + (b * b_scale + (np.float32(77) - (a_scale * a_zero + b_scale * b_zero)))
    assert np.array_equal(np.floor(fused.astype(np.float64) + 0.5) - 77, exact)
    assert np.array_equal(np.rint((a - a_zero) * a_scale + (b - b_zero) * b_scale), exact)

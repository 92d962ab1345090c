from itertools import product

import numpy as np
import pytest

from ternedge.format.packing import pack, unpack


@pytest.mark.parametrize("width", [*range(1, 12), 255, 257])
def test_round_trip(width):
    trits = np.random.default_rng(width).integers(-1, 2, (7, width))
    assert pack(trits).shape == (7, -(-width // 5))
    assert np.array_equal(unpack(pack(trits), width), trits)


def test_a_byte_is_its_trits_in_balanced_ternary():
    trits = np.array(list(product([-1, 0, 1], repeat=5)))
    assert np.array_equal(pack(trits)[:, 0], trits @ [1, 3, 9, 27, 81])

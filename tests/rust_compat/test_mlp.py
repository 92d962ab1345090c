import numpy as np
import pytest

from ternedge import TernaryMLP, TernedgeError

MLP = TernaryMLP([[1, 0, 1], [1, -1, 0]], [[1, 1, -1], [0, -1, 0], [0, 1, -1]])


def test_a_worked_example():
    x = [[1, 1], [-1, 1], [0, 0]]
    assert MLP.sums(x).tolist() == [[1, 3, -2], [0, 0, 1], [0, 0, 0]]
    trits, *skipped = MLP.forward(x)
    assert trits.dtype == np.int8 and trits.tolist() == [[1, 1, -1], [0, 0, 1], [0, 0, 0]]
    assert skipped == [3 * 2, 3 * 3]


def test_predict_takes_the_first_largest_trit_and_not_the_largest_sum():
    assert MLP.predict([1, 1]) == 0


def test_sums_outgrow_int8():
    assert TernaryMLP(np.ones((200, 300)), np.ones((300, 1))).sums(np.ones(200)).tolist() == [300]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MLP.forward([0.5, 1]), "pass threshold="),
        (lambda: MLP.forward([1, 1, 1]), "must have 2 values"),
        (lambda: MLP.forward([1, np.nan], 0.3), "NaN"),
        (lambda: MLP.forward([1, 1], -0.3), "0 or more"),
        (lambda: TernaryMLP([[2]], [[1]]), "w1 must hold only"),
        (lambda: TernaryMLP([[1, 1]], [[1]]), r"\[hidden, out\]"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(TernedgeError, match=message):
        call()

import pytest
import torch

from ternedge.training.table_mlp import TableEncoding, table_settings

X = torch.tensor([[2, 10.0, 0], [0, 20.0, 1], [1, 30.0, 1]])


def test_categories_become_one_input_each_after_the_numbers():
    encoded = TableEncoding(X, {0: 3, 2: 2})(X)
    assert encoded[:, 0].sign().tolist() == [-1, 0, 1]
    assert encoded[:, 1:].sign().tolist() == [[0, 0, 1, 1, 0], [1, 0, 0, 0, 1], [0, 1, 0, 0, 1]]


def test_a_table_may_hold_categories_alone():
    assert TableEncoding(X[:, :1], {0: 3})(X[:, :1]).argmax(1).tolist() == [2, 0, 1]


@pytest.mark.parametrize("given", [{}, {"epochs": 20}, {"batch_size": 32}])
def test_more_rows_get_less_weight_decay(given):
    small, large = table_settings(400, **given), table_settings(400_000, **given)
    assert small["weight_decay"] > 20 * large["weight_decay"] and small["epochs"] >= large["epochs"]
    assert given.items() <= small.items()

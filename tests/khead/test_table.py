from dataclasses import replace

import numpy as np
import pytest

from ternedge import TernedgeError
from ternedge.khead import BlockTable, synthetic_table


def spoiled(shape, index, value):
    values = np.zeros(shape)
    values[index] = value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"hidden": spoiled((20, 3), (7, 2), np.nan)}, "'hidden' has nan at row 7, column 2"),
        ({"hidden": spoiled((20, 3), (0, 1), 1e300)}, r"'hidden' has 1e\+300 at row 0, column 1"),
        ({"nll": spoiled((20, 5), (4, 3), np.inf)}, r"'nll' has inf at row 4, column 3 \(K=8\)"),
        ({"confidence": spoiled(20, 19, np.nan)}, "'confidence' has nan at row 19"),
        ({"group": spoiled(20, 3, np.nan)}, "'group' has nan at row 3"),
        ({"nll": np.zeros((19, 5))}, "'nll' has 19 rows, but 'hidden' has 20"),
        ({"group": np.arange(21)}, "'group' has 21 rows"),
        ({"nll": np.zeros((20, 4))}, "'nll' has 4 columns.*missing K"),
        ({"k": np.array([1, 2, 2, 8, 16])}, "rising whole numbers"),
        ({"hidden": np.zeros((0, 3))}, "not empty"),
        ({"hidden": np.zeros(20)}, r"must be \[blocks, columns\]"),
        ({"hidden": np.full((20, 3), "1")}, "must hold numbers"),
        ({"nll": None}, "no array 'nll'"),
    ],
)
def test_a_bad_table_names_the_place(change, message):
    arrays = {"hidden": np.zeros((20, 3)), "nll": np.zeros((20, 5))} | change
    with pytest.raises(TernedgeError, match=message):
        BlockTable.from_arrays({name: values for name, values in arrays.items() if values is not None})


def test_rewards_are_the_gap_to_the_largest_chosen_k_less_the_cost():
    arrays = {"hidden": np.zeros((1, 3)), "nll": np.array([[9, 7, 6, 1]]), "k": np.array([1, 2, 4, 8])}
    assert BlockTable.from_arrays(arrays, (1, 4)).rewards(0.5).tolist() == [[-3.5, -2]]
    with pytest.raises(TernedgeError, match="no column for K=16"):
        BlockTable.from_arrays(arrays, (1, 16))


def test_a_split_keeps_each_group_on_one_side():
    table = replace(synthetic_table(200)[0], group=np.array([f"article {row % 20}" for row in range(200)]))
    groups = [set(part.group) for part in table.split()]
    assert [len(part) for part in groups] == [12, 3, 5]
    assert len(set.union(*groups)) == 20
    with pytest.raises(TernedgeError, match="has 7 groups"):
        replace(table, group=np.arange(200) % 7).split()


def test_a_saved_table_comes_back_and_a_pickle_does_not(tmp_path):
    path, table = tmp_path / "table.npz", replace(synthetic_table(30)[0], group=np.arange(30), source="abc")
    table.save(path)
    np.testing.assert_equal(vars(BlockTable.load(path)), vars(table))
    np.savez(path, hidden=np.array([[None]]), nll=table.nll)
    with pytest.raises(TernedgeError, match="cannot read"):
        BlockTable.load(path)

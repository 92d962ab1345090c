import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from ternedge import Schema, TernedgeError
from ternedge.cli.datasets import Choices, Dataset, read_dataset
from ternedge.cli.sources import Source
from tests.cli.plants import write_table


@pytest.fixture
def read(tmp_path):
    def from_columns(columns, **choices):
        path = write_table(tmp_path / "table.csv", [list(columns), *zip(*columns.values(), strict=True)])
        return read_dataset(Source(path), Choices(**choices))

    return from_columns


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["b", "None", "a"] * 2, ("None", "a", "b")),
        (["007", "7", "=1+1"] * 2, ("007", "7", "=1+1")),
        (["10", "9", "9.0", "-1"] * 2, ("-1", "9", "10")),
        ([*range(26)] * 2, tuple(map(str, range(26)))),
        ([*range(18, 80)] * 2, ()),
        (["0.5", "1.5"] * 3, ()),
        ([100, 250, 730, 90], ()),
    ],
)
def test_the_target_says_whether_it_holds_classes(read, cells, labels):
    data = read({"a": range(len(cells)), "y": cells})
    assert set(data.schema.labels) == set(labels) and data.target.dtype.kind == ("i" if labels else "f")
    if labels:
        assert [data.schema.labels[at] for at in data.target] == [str(c).removesuffix(".0") for c in cells]


def test_task_overrides_the_guess(read):
    assert read({"a": range(4), "y": [1, 2, 1, 2]}, task="regression").target.tolist() == [1, 2, 1, 2]
    assert read({"a": range(4), "y": [0.5, 2, 0.5, 2]}, task="classes").schema.labels == ("0.5", "2")

    assert read({"a": "xXxX", "y": "aAaA"}, task="classes", categorical=["a"]).schema.labels == ("A", "a")


def test_text_columns_become_categories_and_empty_ones_are_left_out(read):
    columns = {
        "y": [0.5, 1, 2],
        "soil": ["sand", "", "clay"],
        "zip": [9, 1, 9],
        "id": "abc",
        "notes": [""] * 3,
    }
    data = read(columns, target="Y", drop=["id"], categorical=["zip"])
    assert data.schema == Schema(("soil", "zip"), {"soil": ("", "clay", "sand"), "zip": ("1", "9")}, "y")
    assert data.first.tolist() == [[2, 1], [0, 0], [1, 1]]


def test_fill_missing_fills_inputs_and_leaves_out_unlabelled_rows(read):
    data = read({"a": [1, "NA", 3, 2, 1e6, 0], "y": ["p", "q", "p", "q", "", "p"]}, fill_missing=True)
    assert data.schema.fill == {"a": pytest.approx(2)}
    assert data.first.ravel().tolist() == [1, 2, 3, 2, 0] and data.target.tolist() == [0, 1, 0, 1, 0]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"a": [1, "NaN", 3], "y": "pqp"}, "line 3, column 'a': 'NaN' is missing; pass --fill-missing"),
        ({"a": [1, 2, 3], "y": ["p", "q", ""]}, "line 4, column 'y': the empty cell is missing"),
        ({"a": [1, "about 2", 3], "y": "pqp"}, "line 3, column 'a': 'about 2' is not a number"),
        ({"a": range(4), "y": [0.5, 1.5, "#REF!", 3]}, "line 4, column 'y': '#REF!' is not a number"),
        ({"name": "abcdef", "y": "pqpqpq"}, "'name' holds more than 3 different texts.*--drop 'name'"),
        ({"a": range(26), "y": "abcdefghijklmnopqrstuvwxyz"}, "26 different labels in 26 rows"),
        ({"a": range(4), "y": "pPqp"}, "'y' holds both 'P' and 'p'.*--task classes"),
        ({"a": ["clay", "Clay"] * 2, "y": "pqpq"}, "'a' holds both 'clay' and 'Clay'.*--categorical 'a'"),
        ({"a": range(3), "y": "ppp"}, "nothing to learn"),
        ({"y": "pqp"}, "needs a target and another column"),
    ],
)
def test_bad_tables(read, columns, message):
    with pytest.raises(TernedgeError, match=message):
        read(columns)


def test_parquet_gives_what_csv_gives(read, tmp_path):
    columns = {"a": [1.5, None, 3.0, 4.0], "n": [1, 2, 3, 4], "wet": [True, False] * 2, "y": ["007", "7"] * 2}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "table.parquet")
    found = read_dataset(Source(tmp_path / "table.parquet"), Choices(fill_missing=True))
    expected = read(columns, fill_missing=True)
    assert found.schema == expected.schema
    assert found.first.tolist() == expected.first.tolist() and found.target.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": np.ones((4, 2)), "y": np.arange(3)}, r"same number of rows, not: x \[4, 2\], y \[3\]"),
        ({"x": np.array([[1, 2], [3, np.nan]]), "y": np.arange(2)}, "NaN or infinity in row 1"),
        ({"x": np.ones((0, 2)), "y": np.arange(0)}, "must hold rows of numbers"),
        ({"x": np.array([{}, {}]), "y": np.arange(2)}, "holds Python objects"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "data.npz", **arrays)
    with pytest.raises(TernedgeError, match=message):
        read_dataset(Source(tmp_path / "data.npz"), Choices())


@pytest.mark.parametrize("suffix", ["npz", "npy", "parquet", "safetensors", "json"])
def test_a_file_cut_short_is_named(tmp_path, suffix):
    openings = {"npz": b"PK\x03\x04", "npy": b"\x93NUMPY\x01\x00\x76\x00{'descr'", "parquet": b"PAR1"}
    path = tmp_path / f"data.{suffix}"
    path.write_bytes(openings.get(suffix, b'{"x": [1, 2'))
    with pytest.raises(TernedgeError, match=f"cannot read .*data.{suffix}"):
        read_dataset(Source(path), Choices())


def test_the_split_is_stratified_and_keeps_every_class_for_training():
    target = np.repeat([0, 1, 2], [79, 20, 1])
    data = Dataset({"x": np.arange(100)}, target, Schema(labels=("a", "b", "c")))
    training, validation = data.split(0.2, seed=0)
    assert sorted([*training.first, *validation.first]) == list(range(100))
    assert np.bincount(training.target).tolist() == pytest.approx([64, 16, 1], abs=1)
    assert set(training.target) == {0, 1, 2} and (target[validation.first] == validation.target).all()

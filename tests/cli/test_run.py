import csv
import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import ternedge as te
from tests.cli.plants import plant_rows, write_table

MODELS = Path(__file__).parents[2] / "models"
DIGITS = MODELS / "digits.onnx"
ROWS = plant_rows(30, seed=1)
KINDS = [row[-1] for row in ROWS[1:]]


@pytest.fixture
def pixels(ternedge):
    """More rows than one batch holds."""
    x = np.random.default_rng(0).uniform(0, 16, (2500, 64)).astype(np.float32)
    np.save("x.npy", x)
    return x


def test_raw_rows_give_labels_just_as_they_were_written(ternedge, plants):
    write_table(Path("new.csv"), [[row[2].upper(), *row[1::-1], "extra"] for row in ROWS])
    assert ternedge("run", plants.model, "new.csv").out.splitlines() == KINDS
    assert json.loads(ternedge("run", plants.model, "new.csv", "--json").out) == {
        "rows": [{"kind": k} for k in KINDS]
    }


def test_a_csv_for_spreadsheets_keeps_labels_as_text(ternedge, plants):
    ternedge("run", plants.model, write_table(Path("new.csv"), ROWS), "-o", "out.csv", "--scores")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["kind", "scores[007]", "scores[=1+1]", "scores[café]"]
    assert [row[0] for row in rows] == [kind.replace("=", "'=") for kind in KINDS]


def test_every_format_carries_the_models_exact_bits(ternedge, pixels):
    expected = te.load(DIGITS).run(pixels)
    assert ternedge("run", DIGITS, "x.npy", "-o", "y.npy").out == "wrote 2,500 rows to y.npy\n"
    ternedge("run", DIGITS, "x.npy", "-o", "y.json", "--scores", "--no-kernels")
    printed = ternedge("run", DIGITS, "x.npy", "--scores").out.splitlines()
    stored = [row["scores"] for row in json.loads(Path("y.json").read_text())["rows"]]
    for found in (np.load("y.npy"), stored, np.loadtxt(printed[1:])[:, 1:]):
        np.testing.assert_array_equal(np.float32(found), expected)


def test_every_source_gives_the_same_answers(ternedge, pixels):
    np.save("fortran.npy", np.asfortranarray(pixels, ">f8"))
    np.savez("x.npz", y=np.zeros(3), X=pixels)
    np.savetxt("bare.csv", pixels, delimiter=",")
    np.savetxt("headed.csv", pixels, delimiter=",", header=",".join(map(str, range(64))), comments="")
    np.save("one.npy", pixels[0])
    expected = ternedge("run", DIGITS, "x.npy").out
    assert len(set(expected.split())) > 3
    for name in ("fortran.npy", "x.npz", "bare.csv", "headed.csv"):
        assert ternedge("run", DIGITS, name).out == expected
    assert ternedge("run", DIGITS, "one.npy").out == expected[:2]


def test_several_outputs_are_printed_under_their_names(ternedge, pixels):
    header, first, *_ = ternedge("run", MODELS / "rust_mlp.onnx", "x.npy").out.splitlines()
    assert header.split()[9:11] == ["trits[9]", "sums[0]"]
    assert (
        list(map(int, first.split()))
        == np.hstack(te.load(MODELS / "rust_mlp.onnx").run(pixels[:1]))[0].tolist()
    )


@pytest.mark.parametrize("suffix", ["npy", "csv"])
def test_memory_does_not_grow_with_the_rows(ternedge, suffix):
    def peak(rows):
        np.save("x.npy", np.ones((rows, 64), np.float32))
        Path("x.csv").write_text((",".join(["1.000"] * 64) + "\n") * rows)
        tracemalloc.start()
        ternedge("run", DIGITS, f"x.{suffix}", "-o", "y.csv")
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(3000) * 1.2 > peak(9000)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (0, "", "line 6, column 'Größe': the empty cell is missing"),
        (1, "NaN", "line 6, column 'weight': 'NaN' is missing"),
        (2, "peat", "'peat' was not seen in training, where the values were 'clay', 'löss', 'sand'"),
    ],
)
def test_a_bad_cell_is_named_and_the_old_output_stays(ternedge, plants, column, cell, message):
    rows = [list(row) for row in ROWS]
    rows[5][column] = cell
    Path("out.csv").write_text("old")
    assert (
        message
        in ternedge("run", plants.model, write_table(Path("new.csv"), rows), "-o", "out.csv", status=1).err
    )
    assert Path("out.csv").read_text() == "old" and len(list(Path().iterdir())) == 2


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (np.zeros((3, 63)), "must have the shape [batch, 64], not [3, 63]"),
        (np.zeros((3, 64), np.uint8), "must be float32, not uint8"),
        (np.full((3, 64), np.nan), "holds NaN at [0, 0]"),
        (np.zeros((0, 64)), "has no rows"),
    ],
)
def test_a_bad_array_is_named(ternedge, x, message):
    np.save("x.npy", x)
    assert message in ternedge("run", DIGITS, "x.npy", status=1).err


def test_a_pipe_is_refused_rather_than_read_in_part(ternedge):
    os.mkfifo("rows.csv")
    assert "not a folder or a pipe" in ternedge("run", DIGITS, "rows.csv", status=1).err


def test_the_output_may_not_replace_the_input(ternedge, pixels):
    assert "same file" in ternedge("run", DIGITS, "x.npy", "-o", "./x.npy", status=2).err
    np.testing.assert_array_equal(np.load("x.npy"), pixels)

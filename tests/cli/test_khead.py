import csv
import json
import random
from pathlib import Path

import numpy as np
import pytest

import ternedge as te
from ternedge.cli.block_tables import read_block_table
from ternedge.cli.sources import Source
from ternedge.khead import K_CHOICES, BlockTable, synthetic_states, synthetic_table
from tests.khead.tiny_denoiser import write_denoiser, write_text

QUICK = ("--hidden", 16, "--steps", 60)


def table_rows(blocks=40):
    table, _ = synthetic_table(blocks)
    header = [
        *(f"hidden_{index}" for index in range(5)),
        *(f"nll_{k}" for k in K_CHOICES),
        "confidence",
        "group",
    ]
    values = np.column_stack([table.hidden[:, :5], table.nll, table.confidence]).tolist()
    return table, [header, *([*row, f"part {index % 10}"] for index, row in enumerate(values))]


def write_rows(path, rows):
    Path(path).write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return Path(path)


def test_the_synthetic_head_picks_torch_s_k_on_100_000_states(ternedge):
    report = json.loads(ternedge("khead", "--hidden", 32, "--steps", 300, "--json").out)
    states, difficulty = synthetic_states(1000, seed=9)
    assert report["ok"] and [(head["states"], head["differing"]) for head in report["heads"]] == [
        (100_000, 0)
    ]
    assert np.mean(te.load("khead.onnx").run(states.numpy())[1] == np.take(K_CHOICES, difficulty)) > 0.95


def test_a_sweep_writes_heads_a_table_and_plots(ternedge):
    synthetic_table(1000)[0].save("table.npz")
    out = ternedge("khead", "table.npz", "--lambda", 0.5, "--lambda", 0.05, *QUICK, "-o", "h.onnx").out
    assert "The head beats a random mix" in out and out.count("the same K as torch on 250 of 250") == 2
    with Path("h-sweep.csv").open() as file:
        rows = {(row["lambda"], row["policy"]): row for row in csv.DictReader(file)}
    assert len(rows) == 5 + 2 * 4
    _, k = te.load("h-0.05.onnx").run(BlockTable.load("table.npz").split()[2].hidden)
    assert float(rows["0.05", "head"]["mean_k"]) == pytest.approx(k.mean())
    assert all(Path(f"h-{name}.png").read_bytes().startswith(b"\x89PNG") for name in ("pareto", "difficulty"))


def test_text_goes_to_a_head_in_one_command(ternedge, tmp_path):
    source = ("--text", write_text(tmp_path / "text.txt"), "--denoiser", write_denoiser(tmp_path / "model"))
    options = ("--k", 4, "--k", 1, "--budget", 2, "--float", "--hidden", 4, "--steps", 10, "--json")
    report = json.loads(ternedge("khead", "table.npz", *source, "--blocks", 48, *options).out)
    assert sum(report["result"]["blocks"]) == len(BlockTable.load("table.npz")) == 48
    assert te.load("khead.onnx").manifest.schema.labels == ("1", "4")


def test_columns_are_matched_by_name(tmp_path):
    table, rows = table_rows()
    read = read_block_table(Source(write_rows(tmp_path / "table.csv", [row[::-1] for row in rows])), ())
    np.testing.assert_equal((read.hidden, read.nll), (table.hidden[:, :5], table.nll))
    np.testing.assert_equal((read.confidence, read.group_index), (table.confidence, np.arange(40) % 10))


@pytest.mark.parametrize(
    ("row", "column", "cell", "message"),
    [
        (3, 7, "nan", "4, column 'nll_4'"),
        (5, 1, "", "6, column 'hidden_1'"),
        (0, 8, "other", "no column 'nll_8'"),
        (0, 2, "hidden_9", "no column 'hidden_2'"),
    ],
)
def test_a_bad_cell_is_named_and_old_output_stays(ternedge, row, column, cell, message):
    _, rows = table_rows()
    rows[row][column] = cell
    Path("khead.onnx").write_text("old")
    assert message in ternedge("khead", write_rows("table.csv", rows), "--lambda", 1, status=1).err
    assert Path("khead.onnx").read_text() == "old"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--budget", 4], "--budget needs a TABLE"),
        (["t.npz", "--blocks", 9], "--blocks needs --text"),
        (["t.npz", "--budget", 4, "--lambda", 1], "not both"),
        (["t.csv", "--text", "a.txt"], "must end in .npz"),
        (["khead-sweep.csv"], "the same file"),
    ],
)
def test_wrong_usage(ternedge, arguments, message):
    assert message in ternedge("khead", *arguments, status=2).err


@pytest.mark.parametrize("name", ["table.npz", "table.csv"])
def test_a_damaged_table_gives_a_sound_table_or_one_error(tmp_path, name):
    table, rows = table_rows(12)
    path, dice, refused = tmp_path / name, random.Random(0), 0
    readers = [lambda: read_block_table(Source(path), ())]
    if name == "table.npz":
        table.save(path)
        readers.append(lambda: BlockTable.load(path))
    else:
        write_rows(path, rows)
    whole = path.read_bytes()
    for _ in range(400):
        content, at = bytearray(whole), dice.randrange(len(whole))
        content[at : at + dice.choice([0, 1, 1, 4, len(whole)])] = dice.randbytes(dice.choice([0, 1, 1, 4]))
        path.write_bytes(content)
        for read in readers:
            try:
                found = read()
            except te.TernedgeError as error:
                assert "\n" not in str(error)
                refused += 1
            else:
                assert np.isfinite(found.rewards(0.1)).all() and np.isfinite(found.hidden).all()
    assert refused > 100

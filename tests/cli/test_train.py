import getpass
import json
import resource
from pathlib import Path

import numpy as np
import pytest
import torch

import ternedge as te
from tests.cli.nets import Gated
from tests.cli.plants import plant_rows, write_table

GATED = ("--model", "tests.cli.nets:Gated")


def train(ternedge, *arguments):
    return json.loads(ternedge("train", *arguments, "-o", "new.onnx", "--json").out)


def test_the_file_holds_no_row_user_name_or_path(plants):
    content = plants.model.read_bytes()
    for private in (str(plants.model.parent), str(Path(te.__file__).parent), "plants", getpass.getuser()):
        assert private.encode() not in content
    cells = np.float32([row[:2] for row in plant_rows(400)[1:]])
    assert not [cell for cell in cells.ravel() if cell.tobytes() in content]


def test_training_opens_no_connection(plants):
    assert plants.connections == []


def test_regression_answers_in_the_targets_units_and_fills_missing_cells(ternedge):
    a, b = np.random.default_rng(0).normal(size=(2, 300))
    rows = [["price", "a", "b"], *zip(5e6 + 1e5 * (a - b), 1e-6 * a, 1e6 * b, strict=True), [5e6, "", ""]]
    report = train(
        ternedge, write_table(Path("t.csv"), rows), "--target", "price", "--fill-missing", "--epochs", 30
    )
    assert report["ok"] and report["exact"] and report["metric"] == "RMSE"
    assert report["score"] < 0.25 * report["baseline"]
    write_table(Path("new.csv"), [["b", "a"], [0, 1e-6], ["n/a", -1e-6]])
    answers = list(map(float, ternedge("run", "new.onnx", "new.csv").out.split()))
    assert answers == pytest.approx([5.1e6, 4.9e6], abs=4e4)


def test_images_get_a_cnn_that_takes_raw_pixels(ternedge):
    random = np.random.default_rng(0)
    x, y = random.integers(100, size=(120, 8, 8, 3), dtype=np.uint8), random.integers(2, size=120)
    x[y == 1, ::2] += 150
    np.savez("images.npz", x=x, y=np.array(["plain", "striped"])[y])
    report = train(ternedge, "images.npz", "--epochs", 4, "--activations", "ternary")
    assert report["ok"] and report["exact"] and report["score"] == 1
    assert te.load("new.onnx").manifest.layers[1].operator.startswith("Conv_t3")
    assert ternedge("run", "new.onnx", "images.npz").out.split() == np.load("images.npz")["y"].tolist()


def test_own_model_is_taught_by_its_float_weights_and_exports_again_from_its_checkpoint(ternedge):
    torch.manual_seed(0)
    teacher, x, gate = Gated(), torch.randn(400, 8), torch.rand(400, 8)
    torch.save({"state_dict": teacher.state_dict()}, "float.pt")
    np.savez("unlabelled.npz", gate=gate, x=x, spare=np.zeros(3))
    options = (*GATED, "--skip", "head")
    report = train(ternedge, "unlabelled.npz", *options, "--weights", "float.pt", "--checkpoint", "run.ckpt")
    assert report["ok"] and report["metric"] is None
    answers, wanted = te.load("new.onnx").run(x.numpy(), gate.numpy()), teacher(x, gate).detach().numpy()
    assert np.square(answers - wanted).mean() < 0.1 * wanted.var()

    export = ("export", "--weights", "run.ckpt", "--example", "unlabelled.npz", "-o", "again.onnx")
    assert "--skip" in ternedge(*export, *GATED, status=1).err
    assert "same options" in ternedge(*export, *options, "--activations", "ternary", status=1).err
    ternedge(*export, *options, "--labels", "a,b,c,d", "--record", "answers.npz")
    ternedge("verify", "again.onnx", "--recording", "answers.npz")
    assert ternedge("run", "again.onnx", "unlabelled.npz").out.split() == [
        "abcd"[at] for at in answers.argmax(1)
    ]


def test_a_full_disk_leaves_the_old_checkpoint_and_model(ternedge, plants):
    Path("new.onnx").write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))
    try:
        options = ("train", plants.data, "-o", "new.onnx", "--epochs", 1, "--quiet")
        errors = [ternedge(*options, *more, status=1).err for more in ([], ["--checkpoint", "run.ckpt"])]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "cannot write new.onnx" in errors[0] and "cannot write run.ckpt" in errors[1]
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("new.onnx", "old")]


def test_only_the_first_process_of_torchrun_writes_and_prints(ternedge, plants, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "test")
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setattr("ternedge.cli.production.fit", lambda *_, **__: None)
    result = ternedge("train", plants.data)
    assert result.out == result.err == "" and not list(Path().iterdir())


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ([], 1, "plants.onnx exists; pass -o"),
        (["-o", "nowhere/new.onnx"], 1, "there is no folder nowhere"),
        (["-o", "a", "--checkpoint", "a"], 2, "same file"),
        (["-o", "a", "--hidden", "64,0"], 2, "--hidden"),
        (["-o", "a", "--weights", "w.pt"], 2, "need --model"),
        (["-o", "a", "--target", "kinds"], 1, "no column 'kinds'; is 'kind' meant?"),
        (["-o", "a", "--skip", "head"], 1, "matches no layer; the layers are hidden1, hidden2, output"),
        (["-o", "a", "--model", "resnet"], 1, "package.module:factory"),
        (["-o", "a", "--model", "tests.cli.nets:broken"], 1, "ValueError: no such size"),
        (["-o", "a", *GATED], 1, "cannot run the data through Gated"),
    ],
)
def test_mistakes_are_named_before_training(ternedge, plants, options, status, message):
    Path("plants.onnx").write_text("old")
    assert message in ternedge("train", plants.data, *options, status=status).err
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("plants.onnx", "old")]

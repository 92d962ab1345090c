import copy
import getpass
import sys

import numpy as np
import onnx
import pytest
import torch
from torch import nn

import ternedge as te
from tests.exports import warmed


def test_a_model_in_train_mode_exports_and_is_left_untouched(path):
    model = nn.Sequential(nn.Linear(5, 16), nn.BatchNorm1d(16), nn.SiLU(), nn.Dropout(0.5), nn.Linear(16, 3))
    x = torch.randn(32, 5)
    state = copy.deepcopy(te.ternarize(model).state_dict())
    te.export(model, x, path)
    assert all(module.training for module in model.modules())
    assert all(torch.equal(tensor, state[name]) for name, tensor in model.state_dict().items())
    assert te.verify(path, te.finalize(model, x), x).ok


def test_the_batch_of_the_example_is_not_baked_in(path):
    model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 3))
    x = torch.rand(7, 1, 6, 6)
    frozen = te.finalize(warmed(model, x), x[:1])
    te.export(frozen, x[:1], path)
    for kernels in (False, True):
        for rows in (0, 2, 7):
            assert np.array_equal(te.load(path, kernels=kernels).run(x[:rows].numpy()), frozen(x)[:rows])


@pytest.mark.parametrize("activations", ["int8", "dynamic"])
def test_a_row_does_not_depend_on_its_batch(activations, path):
    x = torch.randn(1, 12)
    te.export(te.ternarize(nn.Sequential(nn.Linear(12, 9), nn.ReLU(), nn.Linear(9, 3)), activations), x, path)
    together = te.load(path).run(torch.cat([x, 1000 * x, 0 * x]).numpy())
    assert np.array_equal(together[:1], te.load(path).run(x.numpy())) and np.isfinite(together).all()


def test_the_file_is_little_more_than_its_trits_and_stands_alone(path):
    te.export(te.ternarize(nn.Linear(1024, 1024)), torch.randn(2, 1024), path)
    assert list(path.parent.iterdir()) == [path]
    assert path.stat().st_size < 1024 * 205 + 1024 * 8 + 6000
    onnx.checker.check_model(path, full_check=True)


def test_the_same_model_gives_the_same_bytes_and_they_hold_nothing_private(small_export, path):
    file, frozen, x = small_export
    te.export(frozen, x, path)
    content = path.read_bytes()
    assert content == file.read_bytes()
    for private in (sys.prefix, str(path.parent), getpass.getuser(), ".py", "pkg.torch"):
        assert private.encode() not in content
    assert not any(value.tobytes() in content for value in (x[0], x.max(), x.min()))


def test_an_inlined_file_has_only_standard_operators_and_the_same_answers(small_export, path):
    _, frozen, x = small_export
    te.export(frozen, x, path, inline=True, input_names=["rows"], output_names=["scores"])
    proto = onnx.load(path)
    assert not proto.functions and {node.domain for node in proto.graph.node} == {""}
    assert np.array_equal(te.load(path).run(rows=x), frozen.answers(x)[0])


class Branching(nn.Module):
    def forward(self, x):
        return x if x.sum() > 0 else -x


class Untranslatable(nn.Module):
    def forward(self, x):
        return torch.special.zeta(x.abs() + 2, x.abs() + 1)


class OneRow(nn.Module):
    def forward(self, x):
        return x.view(3, 4)


@pytest.mark.parametrize(
    ("culprit", "message"),
    [
        (Branching(), r"cannot trace 1 \(Branching\).*torch.where"),
        (Untranslatable(), "cannot export 1: ONNX has no form of .*zeta"),
        (OneRow(), "only one size of axis 0.*dynamic_axes"),
        (nn.Linear(5, 2), r"cannot run the example through 1 \(TernaryLinear\)"),
    ],
)
def test_a_failed_export_names_the_module_and_keeps_the_old_file(culprit, message, path, capfd):
    path.write_bytes(b"old")
    with pytest.raises(te.TernedgeError, match=message):
        te.export(te.ternarize(nn.Sequential(nn.Linear(4, 4), culprit)), torch.randn(3, 4), path)
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]
    assert capfd.readouterr() == ("", "")


def test_a_file_that_would_not_answer_as_torch_does_is_never_written(small_export, path, monkeypatch):
    monkeypatch.setattr(
        "ternedge.nn.integer.IntegerLayer._dot", lambda self, x: x @ self.weights.float().T + 3
    )
    with pytest.raises(te.TernedgeError, match="first layer that diverges: first"):
        te.export(small_export[1], small_export[2], path)
    assert not path.exists()


def test_what_cannot_be_finalized_says_why(path):
    x = torch.randn(4, 3)
    with pytest.raises(te.TernedgeError, match="call ternarize first"):
        te.export(nn.Linear(3, 2), x, path)
    model = te.ternarize(nn.Linear(3, 2))
    for example, message in ((None, "example input is needed"), (x[:0], "empty"), (x / 0, "NaN or infinity")):
        with pytest.raises(te.TernedgeError, match=message):
            te.finalize(model, example)
    model.bias.data[0] = torch.nan
    with pytest.raises(te.TernedgeError, match="NaN or infinity; see bias"):
        te.finalize(model, x)

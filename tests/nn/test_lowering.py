"""What folds into what, and that folding keeps the model's meaning."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ternedge as te
from ternedge.nn.grids import Grid
from ternedge.nn.lowering.folding import Affine, final_step
from tests.exports import exported, kinds, warmed
from tools.architectures import residual_cnn


class Forward(nn.Module):
    def __init__(self, function, **modules):
        super().__init__()
        self.function = function
        for name, module in modules.items():
            setattr(self, name, module)

    def forward(self, *inputs):
        return self.function(self, *inputs)


@given(st.floats(-3, 3), st.floats(-30, 30), st.sampled_from([0, 1]))
def test_three_level_step_changes_at_the_same_sums_as_the_real_map(gain, offset, zero):
    affine = Affine(*(torch.tensor([value], dtype=torch.float64) for value in (gain, offset)))
    tensors, output_zero = final_step(np.ones((1, 200), np.int8), affine, 2, Grid(1.0, zero, 2))
    sums = np.arange(-400, 401)
    real = sums * gain + offset + zero
    found = np.rint((sums + tensors["bias"]).astype(np.float32) * tensors["multiplier"]) + output_zero
    clear = np.abs(real % 1 - 0.5) > 1e-9
    assert np.array_equal(found.clip(0, 2)[clear], np.rint(real).clip(0, 2)[clear])


@pytest.mark.parametrize("activations", ["int8", "ternary"])
def test_batch_norm_and_relu_fold_away_whatever_the_sign_of_the_gain(activations, path):
    norm = nn.BatchNorm1d(32)
    norm.weight.data = torch.tensor([1.0, -1.0, 0.0, 1e-12]).repeat(8)
    norm.bias.data.uniform_(0, 1)
    model = nn.Sequential(nn.Flatten(), nn.Linear(12, 32), norm, nn.ReLU(), nn.Dropout(0.0), nn.Linear(32, 3))
    x = torch.randn(64, 3, 4)
    frozen, summary = exported(warmed(model, x, activations=activations), x, path, error=0.02)
    port = {"int8": "u8", "ternary": "t3"}[activations]
    assert kinds(frozen) == [f"Linear_f32_{port}", f"Linear_{port}_f32"]
    assert summary.exact
    codes = frozen.layer_outputs(x.numpy())["1"]
    assert (codes[:, 2::4] == codes[0, 2::4]).all()


def test_a_hand_written_activation_is_one_table():
    def forward(self, x):
        x = self.a(x)
        return self.b(0.5 * x * (1 + torch.tanh(0.8 * (x + 0.045 * x**3))))

    x = torch.randn(32, 8)
    model = warmed(Forward(forward, a=nn.Linear(8, 16), b=nn.Linear(16, 2)), x)
    frozen = te.finalize(model, x)
    assert kinds(frozen) == ["Linear_f32_u8", "Lookup_u8_u8", "Linear_u8_f32"]
    assert torch.allclose(frozen(x), model(x), atol=0.02)


def test_a_relu_does_not_clip_the_other_users_of_its_input():
    def forward(self, x):
        x = self.a(x)
        return self.c(x + self.b(x.relu()))

    x = torch.randn(64, 8)
    model = warmed(Forward(forward, a=nn.Linear(8, 8), b=nn.Linear(8, 8), c=nn.Linear(8, 2)), x)
    assert torch.allclose(te.finalize(model, x)(x), model(x), atol=0.03)


def test_a_residual_network_stays_in_codes_from_end_to_end(path):
    x = torch.randn(16, 3, 16, 16)
    frozen, summary = exported(warmed(residual_cnn(), x), x, path, error=0.03)
    assert summary.exact
    assert [name for name in kinds(frozen) if "f32" in name] == [
        "Quantize_f32_u8",
        "Mean_u8_f32",
        "Linear_f32_f32",
    ]


def test_two_inputs_two_outputs_and_a_layer_used_twice(path):
    def forward(self, left, right):
        left += 1  # in place
        mixed = self.shared(self.shared(self.left(left)).relu()) + self.right(right)
        return {"scores": self.head(mixed), "features": mixed}

    layers = {
        "left": nn.Linear(4, 30),
        "right": nn.Linear(6, 30),
        "shared": nn.Linear(30, 30),
        "head": nn.Linear(30, 3),
    }
    inputs = torch.randn(40, 4), torch.randn(40, 6)
    model = warmed(
        Forward(lambda self, a, b: forward(self, a * 1, b), **layers), *inputs, activations="ternary"
    )
    frozen, summary = exported(model, inputs, path, error=0.3)
    assert [spec.name for spec in summary.outputs] == ["scores", "features"]
    assert [layer.bytes for layer in summary.layers if layer.name.startswith("shared")] == [180, 0]
    sources = {layer.name: layer.operator.source for layer in frozen.integer_layers()}
    assert (sources["left"], sources["right"], sources["head"]) == ("f32", "f32", "t3")


def test_each_row_keeps_its_own_scale(path):
    model = nn.Linear(8, 8, bias=False)
    model.weight.data = (torch.randint(0, 2, (8, 8)) * 2.0 - 1) * 2.0 ** torch.arange(8)[:, None]
    x = torch.eye(8) * 255
    te.export(te.ternarize(model), x, path)
    assert np.array_equal(te.load(path).run(x.numpy()), 255 * model.weight.detach().numpy().T)


def test_other_operators_pass_through_and_every_float_layer_has_its_reason(path):
    def forward(self, x):
        x = self.up(self.wide(self.conv(x).relu()).relu()).mean((2, 3))
        return self.head(self.norm(nn.functional.linear(x, self.read.weight))).log_softmax(-1)

    layers = {"conv": nn.Conv2d(2, 8, 3), "wide": nn.Conv2d(8, 8, 1), "up": nn.ConvTranspose2d(8, 6, 2)}
    layers |= {"read": nn.Linear(6, 6), "norm": nn.LayerNorm(6), "head": nn.Linear(6, 3)}
    x = torch.randn(8, 2, 7, 7)
    _, summary = exported(warmed(Forward(forward, **layers), x, skip="head", eight_bit=["wi*"]), x, path)
    assert {layer.name: (layer.bits, layer.reason) for layer in summary.layers} == {
        "conv": (1.6, ""),
        "wide": (8, "matches an eight_bit pattern"),
        "up": (32, "no ternary form"),
        "read": (32, "forward reads its parameters directly, without calling it"),
        "norm": (32, "no ternary form"),
        "head": (32, "matches skip pattern 'head'"),
    }
    assert not summary.exact and "LogSoftmax" in summary.inexact


def test_a_signal_may_have_a_dynamic_length(path):
    model = nn.Sequential(
        nn.Conv1d(2, 8, 5, 2), nn.ReLU(), nn.MaxPool1d(2), nn.AdaptiveAvgPool1d(1), nn.Flatten()
    )
    x = torch.randn(4, 2, 50)
    frozen = te.finalize(warmed(model, x), x, dynamic_axes={"input": [0, 2]})
    te.export(frozen, x, path)
    assert te.verify(path, frozen, np.random.default_rng(0).normal(size=(3, 2, 131))).ok


def test_class_probabilities_are_exact(path):
    x = torch.randn(200, 12) * torch.logspace(-2, 3, 200)[:, None]
    model = warmed(nn.Sequential(nn.Linear(12, 11), nn.Softmax(1)), x, activations="dynamic")
    frozen, summary = exported(model, x, path)
    assert summary.exact and kinds(frozen) == ["Linear_dyn_f32", "Softmax_f32_f32"]
    linear, _ = frozen.integer_layers()
    torch.testing.assert_close(frozen(x), linear(x).softmax(1), rtol=2e-5, atol=1e-29)


@pytest.mark.parametrize(("shape", "source"), [((6,), "std"), ((1,), "f32"), ((9, 6), "f32")])
def test_a_scaling_of_each_feature_joins_the_layer_after_it(path, shape, source):
    class Scaled(nn.Linear):
        def forward(self, x):
            return super().forward((x - self.centre) * self.gain)

    model, x = Scaled(6, 4), torch.randn(50, 9, 6)
    model.centre, model.gain = nn.Buffer(torch.randn(shape)), nn.Buffer(torch.randn(shape))
    frozen, summary = exported(warmed(model, x), x, path)
    assert summary.exact and kinds(frozen) == [f"Linear_{source}_f32"]

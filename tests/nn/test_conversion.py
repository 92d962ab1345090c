import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import ternedge as te
from ternedge.nn.grids import Grid
from ternedge.nn.layers import named_sites
from ternedge.nn.quantizers import round_rows, round_to_grid, ternary_rows


def network():
    return nn.Sequential(
        nn.Linear(6, 9), nn.BatchNorm1d(9), nn.ReLU(), nn.Linear(9, 9), nn.Tanh(), nn.Linear(9, 2)
    )


@given(st.integers(0, 99), st.integers(1, 40), st.sampled_from([2.0**-20, 1.0, 2.0**20]))
def test_trits_ignore_the_size_of_the_weights_and_rounding_twice_changes_nothing(seed, width, size):
    weight = torch.randn(3, width, generator=torch.Generator().manual_seed(seed))
    trits, scale = ternary_rows(weight * size)
    assert set(trits.unique().tolist()) <= {-1, 0, 1} and trits.abs().sum(1).all()
    assert torch.equal(trits, ternary_rows(weight)[0])
    torch.testing.assert_close(round_rows(trits * scale, ternary_rows), trits * scale)


@given(st.floats(-1e6, 1e6), st.floats(0, 1e6))
def test_a_spanning_grid_holds_its_interval_with_an_even_zero(low, width):
    grid = Grid.spanning(low, low + width)
    ends, slack = grid.values()[[0, -1]], grid.scale / 2
    assert grid.zero % 2 == 0 and ends[0] - slack <= low and low + width <= ends[1] + slack


def test_three_levels_pass_gradient_only_near_the_grid():
    x = torch.tensor([-0.6, -0.4, 0.7, 2.4, 2.6], requires_grad=True)
    rounded = round_to_grid(x, Grid(1.0, 0, 2))
    rounded.sum().backward()
    assert (rounded.tolist(), x.grad.tolist()) == ([0, 0, 1, 2, 2], [0, 1, 1, 1, 0])


def test_parameters_stay_the_same_objects():
    model = network()
    before = dict(model.named_parameters())
    assert te.ternarize(model) is model
    assert dict(model.named_parameters()).keys() == before.keys()
    assert all(parameter is before[name] for name, parameter in model.named_parameters())


def test_only_hidden_layers_get_three_levels_and_their_sign_follows_the_data():
    model = te.ternarize(network(), "ternary")
    model(torch.randn(64, 6))
    assert [(site.grid().top, site.grid().zero) for _, site, _ in named_sites(model)][1:] == [(2, 0), (2, 1)]
    assert model[0].site.grid().top == 255


def test_a_subclass_keeps_its_own_forward():
    class Causal(nn.Conv1d):
        def forward(self, x):
            return super().forward(nn.functional.pad(x, (2, 0)))

    model, x = te.ternarize(Causal(2, 3, 3)), torch.randn(4, 2, 8)
    frozen = te.finalize(model, x)
    assert frozen(x).shape == (4, 3, 8) and te.summary(frozen).ternary_weights == 18


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"skip": ["head"]}, "'head' matches no layer; the layers are 0, 3, 5"),
        ({"eight_bit": ["1"]}, "'1' matches no layer"),
        ({"skip": ["*"]}, "no layer of the model would become ternary"),
        ({"activations": "int4"}, "one of int8, ternary, dynamic"),
    ],
)
def test_bad_options_are_refused_before_anything_changes(options, message):
    model = network()
    with pytest.raises(te.TernedgeError, match=message):
        te.ternarize(model, **options)
    assert repr(model) == repr(network())


@pytest.mark.parametrize("activations", ["int8", "ternary", "dynamic"])
@pytest.mark.parametrize("steps", [0, 1, 100])
def test_a_state_dict_reloads_strictly_into_a_fresh_model(steps, activations):
    model, x = te.ternarize(network(), activations), torch.randn(16, 6)
    optimizer = torch.optim.SGD(model.parameters(), 0.05)
    for _ in range(steps):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()
    fresh = te.ternarize(network(), activations)
    fresh.load_state_dict(copy.deepcopy(model.state_dict()))
    assert torch.equal(fresh.eval()(x), model.eval()(x))


def test_weights_trained_for_other_activations_are_refused():
    with pytest.raises(te.TernedgeError, match="saved with weights=ternary, activations=ternary"):
        te.ternarize(network()).load_state_dict(te.ternarize(network(), "ternary").state_dict())


@pytest.mark.parametrize("activations", ["int8", "ternary", "dynamic"])
def test_an_all_zero_filter_and_an_all_zero_batch_stay_finite(activations):
    model = nn.Sequential(nn.Conv2d(4, 4, 3, groups=4, bias=False), nn.ReLU(), nn.Conv2d(4, 4, 3, groups=4))
    model.extend([nn.BatchNorm2d(4), nn.Flatten(), nn.Linear(16, 2)])[0].weight.data[1] = 0
    loss = te.ternarize(model, activations)(torch.zeros(3, 4, 6, 6)).square().mean()
    loss.backward()
    assert loss.isfinite() and all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_summary_describes_a_model_before_it_is_finalized():
    text = str(te.summary(te.ternarize(network(), skip=["5"])))
    assert "135 ternary weights" in text and "matches skip pattern '5'" in text

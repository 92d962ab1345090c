import copy

import pytest
import torch
from torch import nn

import ternedge as te
from tools.architectures import small_transformer


def correlated(rows, width=100):
    mixing = torch.randn(10, width, generator=torch.Generator().manual_seed(1))
    return torch.randn(rows, 10) @ mixing + 0.3 * torch.randn(rows, width)


@torch.no_grad()
def error(model, original, x):
    return float((model.eval()(x) - original.eval()(x)).square().mean())


@pytest.mark.parametrize("activations", ["int8", "dynamic"])
def test_rounding_loses_far_less_on_new_rows(activations):
    original = nn.Sequential(nn.Linear(100, 70), nn.ReLU(), nn.Dropout(), nn.Linear(70, 20))
    plain, warm = (te.ternarize(copy.deepcopy(original), activations) for _ in range(2))
    parameters = list(warm.parameters())
    assert te.warm_start(warm, correlated(1000).double().numpy()) is warm and warm.training
    assert all(before is after for before, after in zip(parameters, warm.parameters(), strict=True))
    x = correlated(300)
    assert error(warm, original, x) < error(plain, original, x) / 2


def test_attention_projections_move_and_other_weights_stay():
    model = te.ternarize(small_transformer(), "dynamic", eight_bit=["head"])
    before = copy.deepcopy(model.state_dict())
    te.warm_start(model, torch.randint(1, 100, (32, 6)))
    moved = {name for name, x in model.state_dict().items() if not torch.equal(x, before[name])}
    ends = ("in_proj_weight", "out_proj.weight", "linear1.weight", "linear2.weight")
    assert moved == {name for name in before if name.endswith(ends)}


@pytest.mark.parametrize("skip", [[], ["0"]])
def test_a_weight_that_is_also_an_embedding_stays(skip):
    model = nn.Sequential(nn.Embedding(30, 8), nn.Linear(8, 8), nn.Linear(8, 30))
    model[2].weight = model[0].weight
    table = model[0].weight.clone()
    te.warm_start(te.ternarize(model, skip=skip), torch.arange(30))
    assert torch.equal(model[0].weight, table)


def test_zero_inputs_and_zero_weights_stay_as_they_are():
    layer = te.ternarize(nn.Linear(100, 4))
    layer.weight.data[0] = 0
    before = layer.weight.clone()
    assert torch.equal(te.warm_start(layer, torch.zeros(5, 100)).weight, before)
    assert not te.warm_start(layer, correlated(5)).weight[0].any() and layer.weight.isfinite().all()


@pytest.mark.parametrize(
    ("last", "scale", "message"),
    [(nn.Linear(9, 2), 1, r"example through 1 \(TernaryLinear\)"), (nn.ReLU(), 1e25, "huge values")],
)
def test_a_failure_names_its_cause_and_changes_nothing(last, scale, message):
    model = te.ternarize(nn.Sequential(nn.Linear(100, 8), last))
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(te.TernedgeError, match=message):
        te.warm_start(model, scale * correlated(20))
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


def test_a_float_model_is_refused():
    with pytest.raises(te.TernedgeError, match="call ternarize first"):
        te.warm_start(nn.Linear(100, 2), correlated(5))

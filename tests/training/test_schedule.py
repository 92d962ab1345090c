import pytest
import torch
from torch import nn

import ternedge as te


def weights_by_step(model, **options):
    """The two convolutions' weights and shares of rounding, as each of 20 steps begins."""
    steps = []

    def note(*_):
        if torch.is_grad_enabled():
            steps.append([(layer.weight.clone(), layer.site.rounding) for layer in model[:2]])

    model.register_forward_pre_hook(note)
    data = torch.randn(40, 1, 5, 5), torch.randint(4, (40,))
    te.fit(model, data, epochs=2, batch_size=4, progress=False, **options)
    return steps


def network(width=4, **options):
    return te.ternarize(
        nn.Sequential(nn.Conv2d(1, width, 3), nn.Conv2d(width, 4, 3), nn.Flatten()), **options
    )


@pytest.mark.parametrize(("options", "last_move"), [({}, 8), ({"eight_bit": ["0"]}, 19), ({"width": 3}, 19)])
def test_filters_of_few_trits_settle_early_if_larger_layers_can_adapt(options, last_move):
    steps = weights_by_step(network(**options))
    moves = [
        max(
            step for step in range(1, 20) if not torch.equal(steps[step][layer][0], steps[step - 1][layer][0])
        )
        for layer in (0, 1)
    ]
    assert moves == [last_move, 19]


def test_they_are_ternary_before_they_settle():
    steps = weights_by_step(network(), ease_in=0.5)
    assert [[step[layer][1] for step in steps].index(1.0) for layer in (0, 1)] == [3, 9]

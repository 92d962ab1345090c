"""Random networks of every integer operator: the file is exact, and near the model that was trained."""

import os
import random

import pytest
import torch
from torch import nn

from tests.exports import exported, warmed

SEEDS = range(*map(int, os.environ.get("TERNEDGE_SEEDS", "0:9").split(":")))
FUNCTIONS = [nn.ReLU, nn.ReLU, nn.ReLU6, nn.SiLU, nn.GELU, nn.Tanh, nn.Hardswish, nn.LeakyReLU, nn.Identity]


class Parallel(nn.Module):
    def __init__(self, branch, join):
        super().__init__()
        self.branch, self.join = branch, join

    def forward(self, x):
        y = self.branch(x)
        if self.join == "cat":
            return torch.cat([x, y], 1)
        return (
            x + y if self.join == "add" else x * torch.sigmoid(y.mean(list(range(2, y.ndim)), keepdim=True))
        )


def random_network(rng):
    rank = rng.choice([1, 2, 2])
    x = torch.randn(32, rng.randint(1, 4), *(rng.randint(13, 19) for _ in range(rank)))

    def kind(name):
        return getattr(nn, f"{name}{rank}d")

    def conv(inputs, outputs, **options):
        groups = rng.choice([g for g in (1, 1, 2, inputs) if inputs % g == 0 == outputs % g])
        layer = kind("Conv")(
            inputs, outputs, rng.randint(1, 3), groups=groups, bias=rng.random() < 0.5, **options
        )
        norm = kind("BatchNorm")(outputs)
        norm.weight.data = (0.5 + torch.rand(outputs)) * (torch.rand(outputs) - 0.3).sign()
        nn.init.normal_(norm.bias, 0, 0.3)
        return nn.Sequential(layer, *[norm] * (rng.random() < 0.7), rng.choice(FUNCTIONS)())

    def block(channels, size):
        pool = {"stride": rng.randint(1, 2), "padding": rng.randint(0, 1), "ceil_mode": rng.random() < 0.5}
        mode = rng.choice(["zeros", "zeros", "reflect"])
        same = conv(channels, channels, padding="same", dilation=rng.randint(1, 2))
        choices = [Parallel(same, join) for join in ("add", "add", "cat", "gate")]
        choices.append(nn.Sequential(kind("BatchNorm")(channels), rng.choice(FUNCTIONS)(), same))
        if size >= 6:
            choices += [
                conv(channels, 2 * rng.randint(2, 6), stride=rng.randint(1, 2), padding=1, padding_mode=mode),
                kind("MaxPool")(rng.randint(2, 3), **pool),
                kind("AvgPool")(rng.randint(2, 3), count_include_pad=rng.random() < 0.5, **pool),
            ]
        return rng.choice(choices)

    net = nn.Sequential(conv(x.shape[1], 2 * rng.randint(3, 8), padding=rng.randint(0, 2)))
    for _ in range(rng.randint(1, 4)):
        shape = net(x).shape
        net.append(block(shape[1], min(shape[2:])))
    net.extend([*rng.choice([[], [kind("AdaptiveAvgPool")(rng.randint(1, 3))]]), nn.Flatten()])
    width = rng.randint(5, 40)
    dense = [
        nn.Linear(net(x).shape[1], width),
        rng.choice(FUNCTIONS)(),
        nn.Dropout(0.01),
        nn.Linear(width, 5),
    ]
    return net.extend(dense), x


@pytest.mark.filterwarnings("ignore:Using padding='same'")
@pytest.mark.parametrize("seed", SEEDS)
def test_file_is_exact(seed, path):
    torch.manual_seed(seed)
    model, x = random_network(random.Random(seed))
    # Three levels amplify any rounding in an untrained network, so only 8 bits are held close.
    activations, error = [("int8", 0.08), ("int8", 0.08), ("ternary", 0.7)][seed % 3]
    _, summary = exported(warmed(model, x, activations=activations), x, path, error)
    assert summary.exact, summary.inexact

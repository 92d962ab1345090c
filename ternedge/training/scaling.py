"""Scaling that travels in the graph, so that a model takes raw values and answers in the target's units.

Each step is one exactly rounded float32 operation, so the file stays the same bits everywhere. Each constant
is an average over several rows, so none of them copies a row into the file.
"""

import torch
from torch import Tensor, nn

_SAMPLE_ROWS = 20_000
_CURVE_POINTS = 64
_BENDS = torch.logspace(-7, 5, 121, dtype=torch.float64)
_MILD_BENDS = (0.25, 8)  # as a uniform or a slightly skewed column has; such columns stay straight
_MOST_GAIN = 4.0


class ColumnScaling(nn.Module):
    """Brings each column of `[rows, columns]` near to a normal one, whatever its units, skew or outliers.

    On each side of a column's median, `u = min(distance / reach, 1)` and `y = u / (u + bend * (1 - u))`.
    A bend of 1 is a straight line, a small one draws in a long tail, and a large one spreads a crowded end.
    `gain` trains, since a ternary weight cannot make one column count for more than another.
    """

    center: Tensor
    reach: Tensor
    bend: Tensor

    def __init__(self, x: Tensor) -> None:
        super().__init__()
        x = x[:: -(-len(x) // _SAMPLE_ROWS)].float()
        ordered = x.double().sort(dim=0).values
        margin = max(min(len(x) // 2 - 2, int(0.49 * len(x))), 0)
        self.register_buffer("center", ordered[margin : len(x) - margin].mean(0).float())
        # Distances on the upper side, then on the lower, each in rising order.
        sides = (ordered - self.center, self.center - ordered.flip(0))
        curves = torch.tensor([[_curve(column[column > 0]) for column in side.T] for side in sides])
        self.register_buffer("reach", curves[..., 0] * torch.tensor([[1.0], [-1.0]]))
        self.register_buffer("bend", curves[..., 1].clone())
        self.gain = nn.Parameter(torch.ones(x.shape[1]))
        with torch.no_grad():
            spread = self(x).std(0, correction=0)
            self.gain.copy_(torch.where(spread > 0, (1 / spread).clamp(max=_MOST_GAIN), 0))

    def forward(self, x: Tensor) -> Tensor:
        offset = x.float() - self.center
        above = offset > 0
        u = (offset / torch.where(above, self.reach[0], self.reach[1])).clamp(max=1)
        curve = u / (u + torch.where(above, self.bend[0], self.bend[1]) * (1 - u))
        return curve * torch.where(above, self.gain, -self.gain)


class Standardizer(nn.Module):
    """Takes each entry of axis 1 to zero mean and unit deviation."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        sample = values[:: -(-values.numel() // 2**24)].double()
        others = [0, *range(2, values.ndim)]
        deviation, mean = torch.std_mean(sample, others, correction=0, keepdim=True)
        self.register_buffer("mean", mean[0].float())
        self.register_buffer("deviation", torch.where(deviation.float() > 0, deviation.float(), 1)[0])

    def forward(self, values: Tensor) -> Tensor:
        return (values.float() - self.mean) / self.deviation


class TargetUnits(Standardizer):
    """The last step of a regression: from standard scores to the units of targets `[rows, outputs]`."""

    def forward(self, values: Tensor) -> Tensor:
        return values * self.deviation + self.mean

    def loss(self, output: Tensor, target: Tensor) -> Tensor:
        """Squared error as a share of each target's variance, so that training is the same in any units."""
        return ((output - target.reshape(output.shape)) / self.deviation).square().mean()


def _curve(distances: Tensor) -> tuple[float, float]:
    """The reach, and the bend that best takes rising `distances` to the quantiles of half a normal."""
    count = len(distances)
    if not count:
        return 1.0, 1.0
    tail = min(max(count // 500, 3), count)
    reach = float(distances[-tail:].mean().clamp(1e-37, 1e38))
    shares = (torch.arange(_CURVE_POINTS, dtype=torch.float64) + 0.5) / _CURVE_POINTS
    points = distances[(shares * count).long()]
    # Tied values share the middle of their ranks.
    ranks = (torch.searchsorted(distances, points) + torch.searchsorted(distances, points, right=True)) / 2
    top = torch.tensor(1 - tail / 2 / (count + 1))
    wanted = (torch.erfinv(ranks / (count + 1)) / torch.erfinv(top)).clamp(max=1)
    u = (points / reach).clamp(max=1)
    errors = (u / (u + _BENDS[:, None] * (1 - u)) - wanted).square().mean(1)
    # Where ties leave the bend open, the straightest wins.
    bend = float(_BENDS[(errors + 1e-6 * _BENDS.log().abs()).argmin()])
    return reach, 1.0 if _MILD_BENDS[0] < bend < _MILD_BENDS[1] else bend

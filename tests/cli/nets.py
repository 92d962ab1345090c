"""A user's own models."""

from torch import nn


class Gated(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = nn.Linear(8, 32), nn.Linear(32, 4)

    def forward(self, x, gate):
        return self.head(self.body(x * gate).relu())


def broken():
    raise ValueError("no such size")

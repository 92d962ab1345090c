"""The K-head: a categorical policy from a block's hidden state to its number of denoising steps."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from ternedge.errors import TernedgeError
from ternedge.format.schema import Schema
from ternedge.nn.conversion import ternarize
from ternedge.nn.finalization import finalize
from ternedge.nn.layers import named_sites

K_CHOICES = (1, 2, 4, 8, 16)
HIDDEN = 128
MAX_K = 2**20


def checked_choices(k_choices: Sequence[float]) -> tuple[int, ...]:
    whole = all(1 <= k <= MAX_K and k == int(k) for k in k_choices)
    if len(k_choices) < 2 or not whole or any(a >= b for a, b in pairwise(k_choices)):
        raise TernedgeError(
            f"the K choices must be two or more rising whole numbers from 1 to {MAX_K}, "
            f"not {list(k_choices)[:16]}"
        )
    return tuple(int(k) for k in k_choices)


class AdaptiveKHead(nn.Module):
    """Linear(d, hidden), SiLU, Linear(hidden, choices) on states [n, d]. Actions index `k_choices`."""

    export_kind = "k_head"
    centre: Tensor
    gain: Tensor

    def __init__(self, d: int, hidden: int = HIDDEN, k_choices: Sequence[int] = K_CHOICES) -> None:
        super().__init__()
        self.d = d
        self.k_choices = checked_choices(k_choices)
        self.register_buffer("centre", torch.zeros(d))
        self.register_buffer("gain", torch.ones(d))
        self.net = nn.Sequential(nn.Linear(d, hidden), nn.SiLU(), nn.Linear(hidden, len(self.k_choices)))

    def standardize(self, states: Tensor) -> None:
        """From now on, read each feature in units of its spread in `states`. The exported file does too.

        A transformer's states have a few huge features, which would otherwise take up the whole 8-bit range.
        """
        spread, centre = torch.std_mean(states.double(), dim=0, correction=0)
        self.centre.copy_(centre)
        self.gain.copy_(torch.where(spread > 1e-6 * centre.abs() + 1e-30, 1 / spread, 0))

    def scaled(self, state: Tensor) -> Tensor:
        return (state - self.centre) * self.gain

    def forward(self, state: Tensor) -> Tensor:
        """The logits [n, choices]."""
        return self.net(self.scaled(state))

    def policy(self, state: Tensor) -> Categorical:
        return Categorical(logits=self(state), validate_args=False)

    def sample(self, state: Tensor) -> Tensor:
        return self.policy(state).sample()

    def log_prob(self, state: Tensor, action: Tensor) -> Tensor:
        return self.policy(state).log_prob(action)

    def entropy(self, state: Tensor) -> Tensor:
        return self.policy(state).entropy()

    @torch.no_grad()
    def exported_logits(self, states: Tensor) -> Tensor:
        """The logits as the file computes them: for a ternary head, in finalized integer arithmetic."""
        scaled = self.scaled(states)
        return finalize(self.net, scaled)(scaled.cpu()) if any(named_sites(self)) else self.net(scaled)

    @property
    def schema(self) -> Schema:
        return Schema(target="k", labels=tuple(map(str, self.k_choices)))

    def for_export(self) -> tuple[nn.Module, Tensor, tuple[str, ...]]:
        noise = torch.randn(256, self.d, generator=torch.Generator().manual_seed(0)).to(self.centre)
        example = self.centre + torch.where(self.gain > 0, noise / self.gain, 0)
        return _Decision(self), example, ("probabilities", "k")


def seeded_head(d: int, hidden: int, k_choices: Sequence[int], ternary: bool, seed: int) -> AdaptiveKHead:
    """A new head that depends on `seed` alone, and leaves torch's own generator as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        head = AdaptiveKHead(d, hidden, k_choices)
    if ternary:
        ternarize(head)
    return head


class _Decision(nn.Module):
    """What a device runs."""

    k: Tensor

    def __init__(self, head: AdaptiveKHead) -> None:
        super().__init__()
        self.head = head
        self.register_buffer("k", torch.tensor(head.k_choices, device=head.centre.device))

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        logits = self.head(state)
        return logits.softmax(-1), self.k.gather(0, logits.argmax(-1))

"""Policy-gradient training of a K-head, from logged rewards or from a reward function."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.distributions import Categorical

from ternedge.errors import TernedgeError
from ternedge.khead.baselines import RewardBaseline
from ternedge.khead.head import AdaptiveKHead
from ternedge.khead.losses import expected_reward_loss, reinforce_step_count_loss

_STEADY_SHARE = 0.3  # of the steps, before the entropy bonus starts to fall
_CLUSTERED_STATES = 8192


@dataclass(frozen=True)
class KHeadConfig:
    """`gradient`, "exact" or "reinforce", applies to logged rewards; a reward function allows only REINFORCE.

    `clusters` is the number of REINFORCE's baselines; 1 is the scalar baseline.
    """

    steps: int = 1000
    batch_size: int = 256
    learning_rate: float = 3e-3
    beta: float = 0.1
    gradient: str = "exact"
    clusters: int = 8
    seed: int = 0

    def __post_init__(self) -> None:
        if min(self.steps, self.batch_size, self.clusters) < 1 or not (
            self.learning_rate > 0 and self.beta >= 0
        ):
            raise TernedgeError(
                f"counts and the learning rate must be positive, and beta not negative: {self}"
            )
        if self.gradient not in ("exact", "reinforce"):
            raise TernedgeError(f"the gradient is 'exact' or 'reinforce', not {self.gradient!r}")

    def taper(self, step: int) -> float:
        """The factor on `beta` and on the learning rate: 1 at first, then falling linearly to 0."""
        return min(1.0, (1 - step / self.steps) / (1 - _STEADY_SHARE))


def train_online(
    head: AdaptiveKHead,
    states: ArrayLike,
    reward: Callable[[Tensor, Tensor], ArrayLike],
    config: KHeadConfig | None = None,
) -> AdaptiveKHead:
    """Train in place by REINFORCE on `states` [n, d]; also returns the head.

    `reward(rows, k)` gets a batch of row numbers and the K sampled for each, and returns their rewards.
    """
    config = config or KHeadConfig()
    features = _adopt_states(head, states)
    sample = features[:: -(-len(features) // _CLUSTERED_STATES)]
    baseline = RewardBaseline.clustered(head.scaled(sample), config.clusters, config.seed)
    k_choices = torch.tensor(head.k_choices)

    def loss(rows: Tensor, policy: Categorical, beta: float, generator: torch.Generator) -> Tensor:
        action = torch.multinomial(policy.probs.detach().cpu(), 1, generator=generator).squeeze(1)
        earned = torch.as_tensor(reward(rows, k_choices[action])).detach().to(features)
        if earned.shape != rows.shape:
            raise TernedgeError(
                f"the reward function returned shape {list(earned.shape)} for {len(rows)} rows"
            )
        if not earned.isfinite().all():
            bad = int(earned.isfinite().int().argmin())
            raise TernedgeError(
                f"the reward is {earned[bad]} for row {rows[bad]} at K={k_choices[action[bad]]}"
            )
        expected = baseline.step(head.scaled(features[rows]), earned)
        log_prob = policy.log_prob(action.to(features.device))
        return reinforce_step_count_loss(log_prob, earned, expected, policy.entropy(), beta)

    return _descend(head, features, loss, config)


def train_logged(
    head: AdaptiveKHead, states: ArrayLike, rewards: ArrayLike, config: KHeadConfig | None = None
) -> AdaptiveKHead:
    """Train in place on `states` [n, d] and the `rewards` [n, choices] of every K; also returns the head."""
    config = config or KHeadConfig()
    features = _adopt_states(head, states)
    logged = torch.as_tensor(rewards).to(features)
    if logged.shape != (len(features), len(head.k_choices)) or not logged.isfinite().all():
        raise TernedgeError(f"the rewards must be finite, with shape {[len(features), len(head.k_choices)]}")
    if config.gradient == "reinforce":
        choices = torch.tensor(head.k_choices)
        return train_online(
            head, features, lambda rows, k: logged[rows, torch.searchsorted(choices, k)], config
        )

    def loss(rows: Tensor, policy: Categorical, beta: float, generator: torch.Generator) -> Tensor:
        return expected_reward_loss(policy.probs, logged[rows], policy.entropy(), beta)

    return _descend(head, features, loss, config)


def _adopt_states(head: AdaptiveKHead, states: ArrayLike) -> Tensor:
    features = torch.as_tensor(states).detach().to(head.centre)
    if features.ndim != 2 or features.shape[1] != head.d or len(features) == 0:
        raise TernedgeError(f"the head takes states [n, {head.d}] with n above 0, not {list(features.shape)}")
    if not features.isfinite().all():
        raise TernedgeError(f"state {int(features.isfinite().all(1).int().argmin())} holds NaN or infinity")
    head.standardize(features)
    return features


def _descend(
    head: AdaptiveKHead,
    states: Tensor,
    loss: Callable[[Tensor, Categorical, float, torch.Generator], Tensor],
    config: KHeadConfig,
) -> AdaptiveKHead:
    generator = torch.Generator().manual_seed(config.seed)
    optimizer = torch.optim.Adam(head.parameters(), config.learning_rate, fused=True)
    head.train()
    for step in range(config.steps):
        rows = torch.randint(len(states), (config.batch_size,), generator=generator)
        optimizer.param_groups[0]["lr"] = config.learning_rate * config.taper(step)  # lets the trits settle
        optimizer.zero_grad()
        loss(rows, head.policy(states[rows]), config.beta * config.taper(step + 1), generator).backward()
        optimizer.step()
    return head.eval()

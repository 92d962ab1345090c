"""Two estimates of one gradient: that of the policy's expected reward plus `beta` times its entropy."""

from torch import Tensor


def reinforce_step_count_loss(
    log_prob: Tensor, reward: Tensor, baseline: Tensor | float, entropy: Tensor, beta: float
) -> Tensor:
    """The batch mean of `-(reward - baseline) * log_prob - beta * entropy` (REINFORCE; Williams, 1992).

    Each tensor is [n], for one sampled action a state. No gradient flows through reward or baseline.
    """
    return (-(reward - baseline).detach() * log_prob - beta * entropy).mean()


def expected_reward_loss(probabilities: Tensor, rewards: Tensor, entropy: Tensor, beta: float) -> Tensor:
    """The same gradient with no sampling noise, from the rewards [n, choices] of every action."""
    return (-(probabilities * rewards.detach()).sum(-1) - beta * entropy).mean()

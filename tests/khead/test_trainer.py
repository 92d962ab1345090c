import pytest
import torch

from ternedge import TernedgeError
from ternedge.khead import (
    AdaptiveKHead,
    KHeadConfig,
    expected_reward_loss,
    reinforce_step_count_loss,
    synthetic_states,
    train_logged,
    train_online,
)
from ternedge.khead.baselines import RewardBaseline
from tools.khead_floors import gradient_variance


def test_beta_holds_for_three_tenths_of_the_steps_then_falls_to_zero():
    tapers = [KHeadConfig().taper(step) for step in (0, 300, 650, 1000)]
    assert tapers == pytest.approx([1, 1, 0.5, 0])


def test_each_cluster_has_its_own_moving_average():
    baseline = RewardBaseline(torch.tensor([[0.0], [10.0]]))
    near, far = torch.tensor([[1.0], [-1.0]]), torch.tensor([[9.0]])
    assert baseline.step(near, torch.tensor([1.0, 3.0])).tolist() == [2, 2]
    assert baseline.step(far, torch.tensor([50.0])).tolist() == [50]
    assert baseline.step(near, torch.tensor([22.0, 22.0])).tolist() == [2, 2]
    assert baseline.step(torch.cat([near, far]), torch.zeros(3)).tolist() == pytest.approx([3, 3, 50])


def test_cluster_baselines_lower_the_variance_of_the_gradient():
    assert gradient_variance(clusters=8, batches=60) < 0.5 * gradient_variance(clusters=1, batches=60)


def test_reinforce_estimates_the_exact_gradient():
    logits, rewards = torch.randn(5, requires_grad=True), torch.randn(5)
    policy = torch.distributions.Categorical(logits=logits)
    action = policy.sample((200_000,))
    sampled = reinforce_step_count_loss(policy.log_prob(action), rewards[action], 0.3, policy.entropy(), 0.1)
    exact = expected_reward_loss(policy.probs, rewards, policy.entropy(), 0.1)
    gradients = [torch.autograd.grad(loss, logits, retain_graph=True) for loss in (sampled, exact)]
    torch.testing.assert_close(*gradients, atol=5e-3, rtol=0)


@pytest.mark.parametrize("gradient", ["exact", "reinforce"])
def test_logged_rewards_teach_other_choices_and_repeat_exactly(gradient):
    states, difficulty = synthetic_states(1000, levels=3)
    config = KHeadConfig(steps=100, gradient=gradient)
    heads = [AdaptiveKHead(30, 16, (2, 3, 10)) for _ in range(2)]
    heads[1].load_state_dict(heads[0].state_dict())
    first, second = (train_logged(head, states, torch.eye(3)[difficulty], config)(states) for head in heads)
    assert (first.argmax(-1) == difficulty).float().mean() > 0.98
    assert torch.equal(first, second)


@pytest.mark.parametrize(
    ("states", "reward", "message"),
    [
        (torch.zeros(9, 3), lambda rows, k: k, r"states \[n, 4\]"),
        (torch.zeros(0, 4), lambda rows, k: k, "n above 0"),
        (torch.tensor([[0.0] * 4, [torch.nan] * 4]), lambda rows, k: k, "state 1 holds NaN"),
        (torch.eye(4), lambda rows, k: 1.0, r"shape \[\] for 256 rows"),
        (torch.eye(4), lambda rows, k: torch.where(rows == 2, torch.nan, 0), "nan for row 2 at K="),
    ],
)
def test_bad_states_and_rewards_are_named(states, reward, message):
    with pytest.raises(TernedgeError, match=message):
        train_online(AdaptiveKHead(4, 4), states, reward, KHeadConfig(clusters=1))

"""The K-head's contract, for the float head and the ternary one, on five seeds."""

import pytest
import torch

import ternedge as te
from ternedge.khead import K_CHOICES, AdaptiveKHead, reinforce_step_count_loss, train_synthetic

pytestmark = [
    pytest.mark.parametrize("seed", range(5)),
    pytest.mark.parametrize("ternary", [False, True], ids=["float", "ternary"]),
]


@pytest.fixture
def new_head(seed, ternary):
    torch.manual_seed(seed)
    return lambda **options: (te.ternarize if ternary else lambda head: head)(
        AdaptiveKHead(16, 32, **options)
    )


def test_output_is_valid_categorical(new_head):
    probabilities = new_head().policy(10 * torch.randn(64, 16)).probs
    assert probabilities.shape == (64, len(K_CHOICES))
    assert (probabilities >= 0).all()
    torch.testing.assert_close(probabilities.sum(-1), torch.ones(64))


def test_sample_log_prob_consistent(new_head):
    head, states = new_head(), torch.randn(256, 16)
    action = head.sample(states)
    log_softmax = head.eval()(states).log_softmax(-1)
    assert set(action.tolist()) == set(range(len(K_CHOICES)))
    torch.testing.assert_close(head.log_prob(states, action), log_softmax[range(256), action])
    torch.testing.assert_close(head.entropy(states), -(log_softmax.exp() * log_softmax).sum(-1))


def test_reinforce_loss_basic(new_head):
    head, states = new_head(k_choices=(1, 2)), torch.randn(64, 16)
    optimizer = torch.optim.Adam(head.parameters(), 3e-2)
    for _ in range(40):
        action = head.sample(states)
        optimizer.zero_grad()
        log_prob, entropy = head.log_prob(states, action), head.entropy(states)
        reinforce_step_count_loss(log_prob, action.float(), 0.5, entropy, beta=0.0).backward()
        optimizer.step()
    assert head.policy(states).probs[:, 1].min() > 0.95


def test_synthetic_monotone_difficulty(seed, ternary):
    _, diagnostic = train_synthetic(ternary, hidden=32, seed=seed, steps=300)
    apart = [diagnostic.mean_k[0]]
    for k in diagnostic.mean_k:
        if k >= 2 * apart[-1]:
            apart.append(k)
    assert diagnostic.spearman > 0.7
    assert len(apart) >= 3
    assert diagnostic.mean_k[0] <= 3 and diagnostic.mean_k[4] >= 6
    assert diagnostic.entropy > 0.5

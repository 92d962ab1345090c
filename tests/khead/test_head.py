import numpy as np
import pytest
import torch

import ternedge as te
from ternedge.khead import AdaptiveKHead, KHeadConfig, reinforce_step_count_loss, train_logged


@pytest.mark.parametrize("ternary", [False, True])
def test_the_file_takes_raw_states_and_names_its_choices(path, ternary):
    """The deciding feature is a millionth of another in spread, and a third never varies."""
    states = torch.randn(2000, 4) * torch.tensor([1e-3, 1e3, 0, 1]) + torch.tensor([0.5, -4e3, 7, 0])
    hard = states[:, 0] > 0.5
    head = AdaptiveKHead(4, 16, k_choices=(3, 12))
    if ternary:
        te.ternarize(head)
    train_logged(head, states, torch.stack([~hard, hard], 1), KHeadConfig(steps=400))
    te.export(head, path=path)
    session = te.load(path)
    probabilities, k = session.run(states.numpy())
    logits = head.exported_logits(states)
    assert (session.manifest.kind, session.manifest.schema.labels) == ("k_head", ("3", "12"))
    np.testing.assert_array_equal(k, np.where(logits.argmax(-1), 12, 3))
    np.testing.assert_allclose(probabilities, logits.softmax(-1), atol=1e-5)
    assert np.mean((k == 12) == hard.numpy()) > 0.97


@pytest.mark.parametrize("choices", [(), (4,), (2, 1), (1, 1), (0, 1), (1, 2.5), (1, float("nan"))])
def test_bad_choices_are_refused(choices):
    with pytest.raises(te.TernedgeError, match="K choices"):
        AdaptiveKHead(4, 4, choices)


def test_the_loss_is_its_formula_and_spares_reward_and_baseline():
    values = [-1.0, -2.0], [1.0, 4.0], [2.0, 2.0], [0.5, 1.5]
    log_prob, reward, baseline, entropy = (torch.tensor(each, requires_grad=True) for each in values)
    loss = reinforce_step_count_loss(log_prob, reward, baseline, entropy, 0.1)
    loss.backward()
    assert loss.item() == pytest.approx((-1 + 4) / 2 - 0.1)
    assert reward.grad is None and baseline.grad is None
    assert log_prob.grad.tolist() == [0.5, -1.0]

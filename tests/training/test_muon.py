import pytest
import torch
from torch import nn

import ternedge as te
from ternedge.training.muon import orthogonalised
from tests.training.test_loop import Interrupt

IMAGES = torch.randn(96, 4, 5, 5, generator=torch.Generator().manual_seed(0))
DATA = IMAGES, (IMAGES[:, 0].sum((1, 2)) > 0).long()


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(4, 32, 3), nn.ReLU(), nn.Flatten(), nn.Linear(288, 32), nn.ReLU(), nn.Linear(32, 2)
    return te.ternarize(nn.Sequential(*layers).to(memory_format=torch.channels_last))


@pytest.mark.parametrize("shape", [(20, 70), (70, 20)])
def test_directions_stay_and_singular_values_come_near_one(shape):
    matrix = torch.randn(shape) * torch.logspace(-1, 0, shape[1])
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    core = left.T @ orthogonalised(matrix) @ right.T
    torch.testing.assert_close(core, torch.diag(core.diag().clamp(0.6, 1.25)), atol=1e-3, rtol=0)


@pytest.mark.parametrize("optimizer", ["adamw", "muon"])
def test_an_eased_run_learns_and_resumes_exactly(optimizer, tmp_path):
    options = {"epochs": 8, "batch_size": 16, "optimizer": optimizer, "ease_in": 0.6, "progress": False}
    unbroken, broken, resumed = (network() for _ in range(3))
    assert te.fit(unbroken, DATA, validation=DATA, **options).score > 0.8
    broken.register_forward_hook(Interrupt(14))
    with pytest.raises(KeyboardInterrupt):
        te.fit(broken, DATA, checkpoint=tmp_path / "run", **options)
    assert broken[0].site.rounding == 1
    te.fit(resumed, DATA, checkpoint=tmp_path / "run", **options)
    torch.testing.assert_close(resumed.state_dict(), unbroken.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("option", [{"optimizer": "sgd"}, {"ease_in": 1}, {"teacher_share": float("nan")}])
def test_a_bad_option_is_named(option):
    with pytest.raises(te.TernedgeError, match=next(iter(option))):
        te.fit(network(), DATA, **option)

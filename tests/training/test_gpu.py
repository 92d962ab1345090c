import copy

import numpy as np
import pytest
import torch

import ternedge as te
from tests.training.test_loop import Interrupt, fit, network, task
from tools.architectures import residual_cnn, small_transformer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def images():
    x = torch.randn(512, 3, 16, 16)
    y = torch.randint(3, (512,))
    return x + torch.eye(3)[y, :, None, None], y


def test_a_gpu_is_used_and_the_model_comes_home():
    model = te.ternarize(network())
    report = fit(model, task(), validation=task())
    assert report.device.startswith("cuda") and report.score > 0.85 and model[0].weight.is_cpu


@pytest.mark.parametrize("activations", ["int8", "ternary"])
@pytest.mark.parametrize("options", [{}, {"bfloat16": True, "optimizer": "muon", "ease_in": 0.5}])
def test_a_cnn_that_lives_on_the_gpu_exports_exactly(activations, options, path):
    model, (x, y) = te.ternarize(residual_cnn().cuda(), activations), images()
    fit(model, (x.cuda(), y.cuda()), epochs=4, **options)
    frozen = te.finalize(model, x.cuda())
    te.export(frozen, x.cuda(), path)
    scores = te.load(path).run(x.numpy())
    np.testing.assert_array_equal(scores, frozen(x))
    assert np.mean(scores.argmax(1) == y.numpy()) > 0.9 and model.head.weight.is_cuda


def test_a_transformer_starts_warm_and_learns_from_its_teacher():
    teacher, tokens = small_transformer().cuda().eval(), torch.randint(1, 100, (256, 6))
    student = te.warm_start(te.ternarize(copy.deepcopy(teacher), "dynamic"), tokens)
    report = fit(student, tokens, teacher=teacher, learning_rate=2e-3, epochs=6)
    assert report.loss < 0.9 * report.epochs[0].loss


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_checkpoint_from_the_gpu_resumes_on_either_device(device, tmp_path):
    broken, resumed = (te.ternarize(network()) for _ in range(2))
    broken.register_forward_hook(Interrupt(100))
    with pytest.raises(KeyboardInterrupt):
        fit(broken, task(), checkpoint=tmp_path / "run")
    report = fit(resumed, task(), validation=task(), checkpoint=tmp_path / "run", device=device)
    assert report.resumed_after == 5 and report.score > 0.85 and broken[0].weight.is_cpu

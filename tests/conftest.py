import os
from collections import OrderedDict

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
# The suite runs one worker a core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _seeded():
    import torch

    torch.manual_seed(0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.onnx"


@pytest.fixture(scope="session")
def small_export(tmp_path_factory):
    """The path of a 20-16-16-4 network's file, its finalized module, and some inputs. Treat all as read-only."""
    import torch
    from torch import nn

    import ternedge as te

    torch.manual_seed(0)
    layers = {"first": nn.Linear(20, 16), "a": nn.ReLU(), "second": nn.Linear(16, 16), "b": nn.ReLU()}
    model, x = nn.Sequential(OrderedDict(layers, last=nn.Linear(16, 4))), torch.randn(300, 20)
    frozen, file = te.finalize(te.ternarize(model), x), tmp_path_factory.mktemp("small") / "small.onnx"
    te.export(frozen, x, file)
    return file, frozen, x.numpy()

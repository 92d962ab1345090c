import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import ternedge as te
from ternedge.khead import BlockTable
from ternedge.training.checkpoints import read_weights

HERE = Path(__file__).parent


def network():
    return te.ternarize(nn.Sequential(nn.Linear(4, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Linear(6, 3)))


def train(checkpoint, **options):
    x, y = torch.arange(64.0).reshape(16, 4) % 7, torch.arange(16) % 3
    return te.fit(network(), (x, y), epochs=2, learning_rate=0.005, checkpoint=checkpoint, **options)


@pytest.mark.parametrize("name", ["cnn-1.onnx", "transformer-1.onnx"])
def test_a_model_still_gives_torchs_answers(name):
    assert te.verify(HERE / name).ok
    assert te.summary(HERE / name).ternary_weights > 1000


def test_a_recording_still_replays():
    verdict = te.verify(HERE / "cnn-1.onnx", recording=HERE / "recording-1.npz")
    assert verdict.ok and any(item.inputs == "recorded inputs" for item in verdict.comparisons)


def test_a_checkpoint_still_loads_whole_and_resumes(tmp_path):
    stored, model = HERE / "checkpoint-1.safetensors", network()
    model.load_state_dict(read_weights(stored), strict=True)
    assert torch.equal(model[0].weight, load_file(stored)["model.0.weight"])
    report = train(shutil.copy(stored, tmp_path))
    assert (report.resumed_after, len(report.epochs)) == (1, 2)


def test_a_block_table_still_opens_whole():
    table = BlockTable.load(HERE / "table-1.npz")
    assert (table.hidden.shape, table.nll.shape, table.k_choices) == ((12, 32), (12, 5), (1, 2, 4, 8, 16))
    assert table.group.tolist() == list(range(12)) and table.confidence.shape == (12,)

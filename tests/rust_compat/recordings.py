"""Results recorded from the Rust trainer, one file of tests/vectors each."""

import json
from pathlib import Path

import numpy as np
import pytest

from ternedge import QatConfig, SteTrainer

FILES = sorted((Path(__file__).parents[1] / "vectors").glob("*.json"))
PROBE_THRESHOLD = 0.3
each_recording = pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)


def read(path):
    recording = json.loads(path.read_text())
    return recording["given"], recording["expected"]


def fresh_trainer(given):
    config = QatConfig(given["lr"], given["epochs"], given["clip_threshold"], log_every=0)
    w1, w2 = np.array(given["w1"]), np.array(given["w2"])
    trainer = SteTrainer.from_f32(*w1.shape, w2.shape[1], w1.ravel(), w2.ravel(), config)
    return SteTrainer.from_mlp(trainer.finalize(), config) if given["from_mlp"] else trainer


def samples(given):
    return list(zip(given["inputs"], given["targets"], strict=True))


def assert_same(actual, expected):
    np.testing.assert_array_equal(np.ravel(actual), np.ravel(np.float32(expected)))

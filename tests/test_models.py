"""The example files in models/."""

from pathlib import Path

import pytest
from sklearn.datasets import load_digits

import ternedge as te

MODELS = Path(__file__).parents[1] / "models"
FILES = sorted(MODELS.glob("*.onnx"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_each_example_verifies_and_is_described(path):
    verdict = te.verify(path)
    assert verdict.ok and not any(item.differing_rows for item in verdict.comparisons), str(verdict)
    assert f"`{path.name}`" in (MODELS / "README.md").read_text()


def test_there_is_an_example_of_each_kind():
    assert {te.load(path).manifest.kind for path in FILES} == {"network", "ternary_mlp", "k_head"}


def test_the_digits_model_reads_raw_pixels():
    pixels, digits = load_digits(return_X_y=True)
    assert (te.load(MODELS / "digits.onnx").run(pixels).argmax(1) == digits).mean() > 0.98

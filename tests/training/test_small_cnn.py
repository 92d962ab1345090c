import pytest
import torch

from ternedge import TernedgeError
from ternedge.training.small_cnn import guess_axes, make_small_cnn


@pytest.mark.parametrize(
    ("shape", "axes", "channels"),
    [
        ((28, 28), "hw", 1),
        ((3, 32, 32), "chw", 3),
        ((96, 5, 3), "hwc", 3),
        ((2, 2), "hw", 1),
        ((4000,), "l", 1),
        ((6, 128), "cl", 6),
        ((128, 6), "lc", 6),
    ],
)
def test_any_image_or_signal_gets_a_small_network(shape, axes, channels):
    x = torch.rand(2, *shape)
    model = make_small_cnn(x, 5, [16], guess_axes(shape))
    assert guess_axes(shape) == axes and model.conv1.in_channels == channels
    assert model(x).shape == (2, 5) and model.hidden1.in_features <= 64 * 64


def test_axes_must_fit_the_rows():
    with pytest.raises(TernedgeError, match=r"'chw' do not describe rows of shape \[8, 8\]"):
        make_small_cnn(torch.rand(2, 8, 8), 5, [16], "chw")

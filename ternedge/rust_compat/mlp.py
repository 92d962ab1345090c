"""The finalized model: two trit matrices, with no bias and no scale."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ternedge.errors import TernedgeError
from ternedge.rust_compat.arithmetic import floats, quantize


class ForwardPass(NamedTuple):
    """The output trits, and the multiplications that each layer's zero weights spared."""

    trits: np.ndarray
    skipped_w1: int
    skipped_w2: int


class TernaryMLP:
    """`sign(sign(x @ w1) @ w2)` with integer sums; `w1` is int8 `[in, hidden]` and `w2` `[hidden, out]`.

    `x` is one row or a batch. It holds trits, or floats if a `threshold` says where to quantize them.
    """

    def __init__(self, w1: ArrayLike, w2: ArrayLike) -> None:
        self.w1 = _trits(w1, "w1", "SteTrainer.finalize makes trits of latent weights")
        self.w2 = _trits(w2, "w2", "SteTrainer.finalize makes trits of latent weights")
        check_shapes(self.w1, self.w2)

    def __repr__(self) -> str:
        return f"TernaryMLP({len(self.w1)}-{len(self.w2)}-{self.w2.shape[1]})"

    def sums(self, x: ArrayLike, threshold: float | None = None) -> np.ndarray:
        """int32 `[..., out]`: the sums before the last sign."""
        if threshold is None:
            trits = _trits(x, "the input", "pass threshold= to quantize floats")
        elif threshold >= 0:
            trits = quantize(floats(x, "the input"), np.float32(threshold))
        else:
            raise TernedgeError(f"threshold must be 0 or more, not {threshold}")
        if trits.shape[-1:] != self.w1.shape[:1]:
            raise TernedgeError(
                f"the input has shape {trits.shape}, and a row must have {len(self.w1)} values"
            )
        # float64 holds these integers exactly in any order, and has BLAS where integer types do not.
        hidden = np.sign(trits.astype(np.float64) @ self.w1.astype(np.float64))
        return (hidden @ self.w2.astype(np.float64)).astype(np.int32)

    def forward(self, x: ArrayLike, threshold: float | None = None) -> ForwardPass:
        """int8 trits `[..., out]`, and for each matrix `rows of x * zeros in the matrix`."""
        sums = self.sums(x, threshold)
        rows = sums.size // sums.shape[-1]
        spared = (rows * int((weights == 0).sum()) for weights in (self.w1, self.w2))
        return ForwardPass(np.sign(sums).astype(np.int8), *spared)

    def predict(self, x: ArrayLike, threshold: float | None = None) -> np.ndarray:
        """The first index of the largest output trit, for each row."""
        return self.forward(x, threshold).trits.argmax(axis=-1)


def check_shapes(w1: np.ndarray, w2: np.ndarray) -> None:
    if w1.ndim != 2 or w2.ndim != 2 or w1.shape[1] != len(w2) or not (w1.size and w2.size):
        raise TernedgeError(f"w1 must be [in, hidden] and w2 [hidden, out], not {w1.shape} and {w2.shape}")


def _trits(values: ArrayLike, name: str, remedy: str) -> np.ndarray:
    array = floats(values, name)
    if (array != np.sign(array)).any():
        raise TernedgeError(f"{name} must hold only -1, 0 and 1; {remedy}")
    return array.astype(np.int8)

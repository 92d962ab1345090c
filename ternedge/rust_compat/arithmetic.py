"""The Rust's float32 arithmetic: sums in order, one threshold a matrix, and a quantizer."""

import numpy as np
from numpy.typing import ArrayLike

from ternedge.errors import TernedgeError

ZERO = np.float32(0)


def floats(values: ArrayLike, name: str) -> np.ndarray:
    """A finite, row-major float32 copy of `values`."""
    try:
        with np.errstate(over="ignore"):
            array = np.asarray(values).astype(np.float32, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        raise TernedgeError(f"{name} must be a rectangular array of numbers") from error
    if not np.isfinite(array).all():
        raise TernedgeError(f"{name} holds NaN or infinity")
    return array


def ordered_sum(terms: np.ndarray) -> np.ndarray:
    """`((0 + terms[0]) + terms[1]) + ...` along the first axis, rounded to float32 at each step.

    numpy regroups additions, pairwise or through BLAS, but must keep subtractions in order.
    Negation is exact, so subtracting every term from zero gives minus the sum that we want.
    """
    return ZERO - np.subtract.reduce(terms, axis=0, initial=ZERO)


def threshold_of(magnitudes: np.ndarray) -> np.float32:
    """`tau = 0.5 * (sum(|w|) / count)`, from `|w|`."""
    return np.float32(0.5) * (np.float32(ordered_sum(magnitudes.ravel())) / np.float32(magnitudes.size))


def quantize(values: np.ndarray, threshold: np.float32) -> np.ndarray:
    """int8: +1 above `threshold`, -1 below its negative, and 0 between them or on them."""
    return (values > threshold).view(np.int8) - (values < -threshold).view(np.int8)


def quantize_matrix(latents: np.ndarray) -> np.ndarray:
    """The trits of a latent matrix, at its own threshold."""
    return quantize(latents, threshold_of(np.abs(latents)))

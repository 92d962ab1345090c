"""The self-check's synthetic inputs, and the part of each answer that a file stores."""

import hashlib
import math
from collections.abc import Sequence

import numpy as np

from ternedge.errors import TernedgeError
from ternedge.format.limits import MAX_PROBE_VALUES
from ternedge.format.manifest import Probe, SelfCheck, TensorSpec

STORED_VALUES = 256


def probe_inputs(check: SelfCheck, specs: Sequence[TensorSpec]) -> list[np.ndarray]:
    """The same arrays on every platform and numpy version, as the generator is SHAKE-128."""
    if len(check.probes) != len(specs) or not all(_is_sound(probe) for probe in check.probes):
        raise TernedgeError("the self-check does not describe the model's inputs")
    if sum(math.prod(probe.shape) for probe in check.probes) > MAX_PROBE_VALUES:
        raise TernedgeError(f"the self-check needs more than {MAX_PROBE_VALUES:,} input values, the limit")
    return [
        _generate(probe, np.dtype(spec.dtype), f"{check.seed}:{index}")
        for index, (probe, spec) in enumerate(zip(check.probes, specs, strict=True))
    ]


def stored_part(output: np.ndarray) -> np.ndarray:
    """A small output whole; of a larger one, STORED_VALUES evenly spaced values."""
    if output.size <= STORED_VALUES:
        return output
    return output.reshape(-1)[np.arange(STORED_VALUES) * (output.size - 1) // (STORED_VALUES - 1)]


def _is_sound(probe: Probe) -> bool:
    return (
        min(probe.shape, default=1) > 0 and len(probe.shape) <= 8 and abs(probe.low) + abs(probe.high) < 1e38
    )


def _generate(probe: Probe, dtype: np.dtype, seed: str) -> np.ndarray:
    stream = hashlib.shake_128(seed.encode()).digest(4 * math.prod(probe.shape))
    words = np.frombuffer(stream, "<u4").reshape(probe.shape)
    unit = (words >> 8) / 2**24
    if dtype.kind != "f":
        return np.floor(probe.low + unit * (probe.high - probe.low + 1)).astype(dtype)
    # Mixed magnitudes, so that narrow columns are probed as well as wide ones.
    shrink = 1 << np.array([0, 0, 0, 1, 2, 4, 8, 12])[words & 7]
    return np.asarray((probe.low + unit * (probe.high - probe.low)) / shrink, dtype)

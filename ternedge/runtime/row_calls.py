"""Calls of one small row, through buffers that stay bound to the session.

Wrapping arrays for onnxruntime and making its outputs takes some microseconds, which is much of a small model's time.
"""

import math
import threading
from typing import Any

import numpy as np
import onnxruntime as ort

from ternedge.format.manifest import BATCH, Manifest, TensorSpec

RUN_OPTIONS = ort.RunOptions()  # the defaults; passing None instead takes a microsecond more
_MOST_VALUES = 2**11  # copying more would take longer than it saves


def bindable_shape(manifest: Manifest) -> tuple[int, ...] | None:
    """The input's shape in the calls that a RowCall can serve, if there are any."""
    takes_floats = [spec.dtype for spec in manifest.inputs] == ["float32"]
    return _row_shape(manifest.inputs[0]) if takes_floats and all(map(_row_shape, manifest.outputs)) else None


def _row_shape(spec: TensorSpec) -> tuple[int, ...] | None:
    """The shape at a batch of one, if that is allowed, small, and all that can vary."""
    least, _ = spec.axis_limits.get(BATCH, (1, 1))
    sizes = tuple(size for size in spec.shape[1:] if isinstance(size, int) and size > 0)
    fits = spec.shape == (BATCH, *sizes) and least <= 1 and math.prod(sizes) <= _MOST_VALUES
    return (1, *sizes) if fits and len(sizes) < 32 else None


class RowCall(threading.local):
    """Each thread gets buffers of its own, on its first call."""

    run: Any = None

    def bind(self, session: ort.InferenceSession, manifest: Manifest) -> Any:
        """Set and return `run(row)`. It answers as `Session.run` does, or with None if the row may not be finite."""
        binding, specs = session.io_binding(), (*manifest.inputs, *manifest.outputs)
        source, first, *others = arrays = [np.zeros(_row_shape(spec) or (), spec.dtype) for spec in specs]
        for spec, array in zip(specs, arrays, strict=True):
            attach = binding.bind_input if array is source else binding.bind_output
            attach(spec.name, "cpu", 0, array.dtype.type, array.shape, array.ctypes.data)
        compute, bound, buffer = session._sess.run_with_iobinding, binding._iobinding, source.data.cast("B")

        def run(row: np.ndarray) -> Any:
            buffer[:] = raw = row.tobytes()
            # NaN and infinity have all seven bits set; this is quicker than any numpy call.
            exponents = raw[3::4]
            if 0x7F in exponents or 0xFF in exponents:
                return None
            compute(bound, RUN_OPTIONS)
            return (first.copy(), *map(np.ndarray.copy, others)) if others else first.copy()

        self.run = run
        return run

"""Checking what a caller passes against what a model takes."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ternedge.errors import TernedgeError
from ternedge.format.manifest import TensorSpec


def bind(
    specs: Sequence[TensorSpec], arrays: Sequence[Any], named: Mapping[str, Any]
) -> dict[str, np.ndarray]:
    """Match arguments to inputs as a Python call would, and check each."""
    names = [spec.name for spec in specs]
    given = {**dict(zip(names, arrays, strict=False)), **named}
    if len(arrays) + len(named) != len(names) or given.keys() != set(names):
        found = ", ".join([f"{len(arrays)} unnamed", *named])
        raise TernedgeError(f"the model takes the inputs {', '.join(names)}; got {found}")
    feed = {spec.name: conform(spec, given[spec.name]) for spec in specs}
    sizes: dict[str, int] = {}
    for spec in specs:
        for axis, size in zip(spec.shape, feed[spec.name].shape, strict=True):
            if isinstance(axis, int):
                continue
            least, most = spec.axis_limits.get(axis, (size, size))
            if not least <= size <= most:
                raise TernedgeError(
                    f"input {spec.name!r} has {axis} {size}; the model takes {least} to {most}"
                )
            if sizes.setdefault(axis, size) != size:
                raise TernedgeError(f"input {spec.name!r} has {axis} {size}, and another has {sizes[axis]}")
    return feed


def conform(spec: TensorSpec, value: Any) -> np.ndarray:
    """The value as an array of the input's dtype.

    An array converts only within its kind: integer pixels given to a float model are more likely unscaled
    than meant. Plain lists of numbers have no dtype of their own, and take the input's.
    """
    dtype = np.dtype(spec.dtype)
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise TernedgeError(f"input {spec.name!r} is not an array of numbers: {error}") from error
    kinds = {"f": "fiu" if isinstance(value, list | tuple) else "f", "b": "b"}.get(dtype.kind, "iub")
    if array.dtype.kind not in kinds:
        raise TernedgeError(f"input {spec.name!r} must be {dtype}, not {array.dtype}")
    sizes = zip(spec.shape, array.shape, strict=False)
    if array.ndim != len(spec.shape) or any(
        isinstance(wanted, int) and wanted != size for wanted, size in sizes
    ):
        wanted = ", ".join(map(str, spec.shape))
        raise TernedgeError(f"input {spec.name!r} must have the shape [{wanted}], not {list(array.shape)}")
    if dtype.kind in "iu":
        low, high = spec.limits or (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if array.size and (array.min() < low or array.max() > high):
            _refuse(spec, array, (array < low) | (array > high), f"lie between {low} and {high}")
    with np.errstate(over="ignore"):
        converted = array.astype(dtype, order="C", copy=False)
    if dtype.kind == "f" and not surely_finite(converted) and not np.isfinite(converted).all():
        _refuse(spec, array, ~np.isfinite(converted), f"be finite in {dtype}")
    return converted


def surely_finite(array: np.ndarray) -> bool:
    """One pass and no temporary. Huge finite values overflow it, so False calls for a closer look."""
    return math.isfinite(np.vdot(array, array))


def _refuse(spec: TensorSpec, array: np.ndarray, wrong: np.ndarray, rule: str) -> None:
    where = tuple(int(index) for index in np.unravel_index(wrong.argmax(), array.shape))
    found = "NaN" if np.isnan(array[where]) else array[where]
    raise TernedgeError(f"input {spec.name!r} holds {found} at {list(where)}; its values must {rule}")

"""The inputs of repeated calls at one batch size: a few of them, to go round."""

import dataclasses
import math

from ternedge.errors import TernedgeError
from ternedge.format.limits import MAX_PROBE_VALUES
from ternedge.format.manifest import BATCH, Manifest
from ternedge.format.probes import probe_inputs
from ternedge.runtime.inputs import bind
from ternedge.runtime.timing import Arrays


def count_variants(values: int) -> int:
    """How many inputs of this many values: too many for a branch predictor, few enough to stay in cache."""
    return min(max(2**16 // max(values, 1), 2), 32)


def batched_inputs(manifest: Manifest) -> list[bool]:
    return [spec.shape[:1] == (BATCH,) for spec in manifest.inputs]


def synthetic_calls(manifest: Manifest, batch: int) -> list[Arrays]:
    """The self-check's probes, at another batch size and from other seeds."""
    check = manifest.self_check
    probes = tuple(
        dataclasses.replace(probe, shape=(batch, *probe.shape[1:])) if has_rows else probe
        for probe, has_rows in zip(check.probes, batched_inputs(manifest), strict=False)
    )
    seeds = range(_count_calls(sum(math.prod(probe.shape) for probe in probes), batch))
    return [
        probe_inputs(dataclasses.replace(check, seed=seed, probes=probes), manifest.inputs) for seed in seeds
    ]


def given_calls(manifest: Manifest, inputs: Arrays, batch: int) -> list[Arrays]:
    """Successive batches of the rows, which repeat if they are too few."""
    arrays = list(bind(manifest.inputs, inputs, {}).values())
    if not all(array.size for array in arrays):
        raise TernedgeError("there are no input rows")
    pairs = list(zip(arrays, batched_inputs(manifest), strict=True))
    values = sum(batch * array[0].size if has_rows else array.size for array, has_rows in pairs)
    return [
        [
            x.take(range(call * batch, (call + 1) * batch), 0, mode="wrap") if has_rows else x
            for x, has_rows in pairs
        ]
        for call in range(_count_calls(values, batch))
    ]


def _count_calls(values: int, batch: int) -> int:
    if values > MAX_PROBE_VALUES:
        raise TernedgeError(
            f"a batch of {batch:,} has more than {MAX_PROBE_VALUES:,} input values, the limit"
        )
    return count_variants(values)

"""Torch's answers to a user's own inputs: taken live, or kept in a side file and replayed without torch."""

import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike, replacing

RECORDING_VERSION = 1
Arrays = list[np.ndarray]


@runtime_checkable
class Finalized(Protocol):
    """What parity needs of the module that `finalize` returns. `batched`: axis 0 is the batch throughout."""

    batched: bool

    def answers(self, *inputs: np.ndarray) -> Arrays: ...

    def layer_outputs(self, *inputs: np.ndarray) -> dict[str, np.ndarray]: ...


def require_finalized(model: Any) -> Finalized:
    if not isinstance(model, Finalized):
        raise TernedgeError(
            f"parity is against the module that finalize returns, not a {type(model).__name__}"
        )
    return model


def as_arrays(inputs: Any) -> Arrays:
    """One array or tensor, or a tuple of them."""
    return [np.asarray(item) for item in (inputs if isinstance(inputs, tuple) else (inputs,))]


def batches(inputs: Sequence[np.ndarray], divisible: bool) -> Iterator[slice]:
    """Runs of rows small enough that every intermediate value of a network fits in memory."""
    if not divisible:
        yield slice(None)
        return
    # A token id grows into a whole vector, so it weighs more than a float.
    weight = max(array[:1].size * (1 if array.dtype.kind == "f" else 64) for array in inputs)
    size = min(max(2**18 // max(weight, 1), 1), 256)
    yield from (slice(start, start + size) for start in range(0, len(inputs[0]), size))


def live_answers(model: Finalized, inputs: Arrays) -> Arrays:
    if not all(array.size for array in inputs):
        raise TernedgeError("there are no input rows")
    parts = [model.answers(*(x[rows] for x in inputs)) for rows in batches(inputs, model.batched)]
    return parts[0] if len(parts) == 1 else [np.concatenate(output) for output in zip(*parts, strict=True)]


def record(model: Any, inputs: Any, path: PathLike) -> None:
    """Write `inputs` and the finalized model's answers to an NPZ file, for `verify(recording=...)`."""
    arrays = as_arrays(inputs)
    groups = {"input": arrays, "output": live_answers(require_finalized(model), arrays)}
    named: dict = {f"{role}_{index}": x for role, group in groups.items() for index, x in enumerate(group)}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, ternedge_recording=RECORDING_VERSION, **named)


def read_recording(path: PathLike) -> tuple[Arrays, Arrays]:
    """The inputs and the outputs."""
    try:
        with np.lib.npyio.NpzFile(path) as file:  # type: ignore[arg-type]
            if "ternedge_recording" not in file:
                raise TernedgeError(f"{path} is not a recording of torch's answers")
            if int(file["ternedge_recording"]) != RECORDING_VERSION:
                raise TernedgeError(f"{path} was recorded in a newer format: upgrade ternedge")
            counts = {role: sum(name.startswith(role) for name in file) for role in ("input", "output")}
            inputs, outputs = (
                [np.asarray(file[f"{role}_{i}"]) for i in range(n)] for role, n in counts.items()
            )
    except (
        OSError,
        ValueError,
        TypeError,
        KeyError,
        EOFError,
        MemoryError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise TernedgeError(f"cannot read the recording {path}: {first_line(error)}") from error
    return inputs, outputs

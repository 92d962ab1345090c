"""Arrays from NPY, NPZ, safetensors and JSON files. None of them is ever unpickled."""

import json
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ternedge.errors import TernedgeError, first_line

SUFFIXES = (".npy", ".npz", ".safetensors", ".json")
_NUMPY_MAGIC = (b"\x93NUM", b"PK\x03\x04", b"PK\x05\x06")
_DAMAGE = (
    ValueError,
    EOFError,
    OSError,
    RuntimeError,
    OverflowError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)


def holds_arrays(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """Each array by name. An NPY file's one array is called `x`, and is mapped, not read."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise TernedgeError(f"{path} must be a file of arrays, ending in one of {', '.join(SUFFIXES)}")
    with path.open("rb") as file, _reading(path):
        if suffix == ".json":
            stored = json.load(file)
            named = stored if isinstance(stored, dict) else {"x": stored}
            return {name: np.array(value) for name, value in named.items() if isinstance(value, list)}
        if suffix == ".safetensors":
            return _read_safetensors(path)
        if not file.read(4).startswith(_NUMPY_MAGIC):
            raise TernedgeError(f"{path} is not a file that numpy.save or numpy.savez wrote")
        stored = np.load(path, mmap_mode="r")
        if isinstance(stored, np.ndarray):
            return {"x": stored}
        with stored:
            return {name: np.asarray(stored[name]) for name in stored}


def pick(arrays: dict[str, np.ndarray], *names: str) -> str | None:
    """The name of the first array that is called one of `names`, in either letter case."""
    spelled = {name.lower(): name for name in arrays} | {name: name for name in arrays}
    return next((spelled[name] for name in names if name in spelled), None)


def rows_of(array: np.ndarray, rows: slice) -> np.ndarray:
    """A copy of some rows. A mapped file is mapped anew, as its pages stay resident until it is unmapped."""
    return np.array(
        (np.load(str(array.filename), mmap_mode="r") if isinstance(array, np.memmap) else array)[rows]
    )


def _read_safetensors(path: Path) -> dict[str, np.ndarray]:
    import safetensors.numpy

    try:
        return safetensors.numpy.load_file(path)
    except (safetensors.SafetensorError, TypeError) as error:
        raise ValueError(first_line(error)) from error


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        cause = f"it is not a whole, valid {path.suffix[1:].upper()} file ({first_line(error)})"
        if "object" in str(error).lower() and path.suffix.lower() != ".json":
            cause = "it holds Python objects, which could run code; save arrays of numbers or of str"
        raise TernedgeError(f"cannot read {path}: {cause}") from error

"""Where the tools keep what is slow to make: outside the checkout, and safe to delete."""

import fcntl
import os
import shutil
from collections.abc import Callable
from pathlib import Path

CACHE = Path(os.environ.get("TERNEDGE_CACHE", "~/.cache/ternedge")).expanduser().resolve()
REPOSITORY = Path(__file__).resolve().parents[1]


def is_built(folder: Path, recipe: object) -> bool:
    stamp = folder / "recipe.txt"
    return stamp.exists() and stamp.read_text() == repr(recipe)


def build_once(folder: Path, recipe: object, build: Callable[[Path], object]) -> Path:
    """Fill `folder` by `build`, unless an earlier run finished doing so for the same `recipe`."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with (folder.parent / f".{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not is_built(folder, recipe):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            (folder / "recipe.txt").write_text(repr(recipe))
    return folder

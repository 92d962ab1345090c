"""Where the tools keep what is slow to make: outside the checkout, and safe to delete."""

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
    if not is_built(folder, recipe):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        build(folder)
        (folder / "recipe.txt").write_text(repr(recipe))
    return folder

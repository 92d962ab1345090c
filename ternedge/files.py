"""Atomic writes: a path holds its old content or the whole new content, never a part."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ternedge.errors import TernedgeError

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield an empty draft beside `path`, with the same suffix; it becomes `path` if the block succeeds."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():
        raise TernedgeError(f"cannot write {path}: it is not a regular file")
    draft = target.with_name(f".{target.stem}.{secrets.token_hex(4)}.draft{target.suffix}")
    try:
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TernedgeError(f"cannot write {path}: {error.strerror or error}") from error

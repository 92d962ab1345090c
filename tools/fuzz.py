"""Give seeded mutations of our own files to everything that reads them: `python -m tools.fuzz models`.

A reader must accept a mutant or refuse it with a TernedgeError. Anything else is a fault: its mutant is kept
in the cache folder, and the exit status is 3.
"""

import argparse
import gc
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Protocol

from tools.cache import CACHE
from tools.fuzzing.isolation import ACCEPTED, REFUSED
from tools.fuzzing.models import NOT_OURS, ModelTarget
from tools.pages import markdown_table

_OUTCOMES = (REFUSED, ACCEPTED, NOT_OURS, "faults")


class Target(Protocol):
    name: str

    def mutate(self, random: Random) -> tuple[bytes, bool]: ...

    def examine(self, path: Path, resealed: bool) -> dict[str, str]: ...


def fuzz(targets: Sequence[Target], seeds: range, scratch: Path) -> dict[str, Counter]:
    """Counts each reader's outcomes, and prints each fault as it is found."""
    counts: dict[str, Counter] = defaultdict(Counter)
    gc.freeze()  # or each child's collector would copy the whole heap
    for seed in seeds:
        target = targets[seed % len(targets)]
        content, resealed = target.mutate(Random(seed))
        (scratch / "mutant").write_bytes(content)
        for reader, outcome in target.examine(scratch / "mutant", resealed).items():
            counts[reader][outcome if outcome in _OUTCOMES else "faults"] += 1
            if outcome not in (ACCEPTED, REFUSED):
                kept = CACHE / "fuzz" / f"{seed}-{target.name.replace(' ', '-')}"
                kept.parent.mkdir(parents=True, exist_ok=True)
                kept.write_bytes(content)
                print(f"{kept}{' (resealed)' * resealed}: {reader}: {outcome}", flush=True)
    return counts


def make_targets(kind: str, files: list[Path], scratch: Path) -> Sequence[Target]:
    if kind == "checkpoints":
        from tools.fuzzing.checkpoints import CheckpointTarget

        return [CheckpointTarget(scratch)]
    if not files:
        from tools.parity.cases import make_cases

        files = [case.path for case in make_cases(scratch, rows=16, quick=False)]
    return [ModelTarget(path) for path in files]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("models", "checkpoints"))
    parser.add_argument("files", nargs="*", type=Path, help="models to mutate (default: the parity matrix's)")
    parser.add_argument("--count", type=int, default=5000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        targets = make_targets(arguments.kind, arguments.files, Path(folder))
        counts = fuzz(targets, range(arguments.first, arguments.first + arguments.count), Path(folder))
    rows = [(reader, *(found[outcome] for outcome in _OUTCOMES)) for reader, found in counts.items()]
    print(markdown_table(("reader", *_OUTCOMES), rows))
    return 3 if not counts or any(found["faults"] for found in counts.values()) else 0


if __name__ == "__main__":
    sys.exit(main())

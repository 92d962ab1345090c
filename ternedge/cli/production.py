"""From a model and its data to a checked file: fit, finalize, export, verify, and score the file itself."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ternedge.cli.blueprints import Blueprint
from ternedge.cli.datasets import Dataset
from ternedge.cli.reporting import is_first_process
from ternedge.nn.exporter import export
from ternedge.nn.finalization import finalize
from ternedge.parity.recording import as_arrays, batches, record
from ternedge.parity.verification import verify
from ternedge.runtime.session import load
from ternedge.tables import aligned
from ternedge.training.loop import fit


@dataclass(frozen=True)
class Trained:
    """`score` is the file's `metric` on the validation rows, and `baseline` that of a constant answer."""

    ok: bool
    path: Path
    file_bytes: int
    ternary_weights: int
    training_rows: int
    validation_rows: int
    epochs: int
    seconds: float
    metric: str | None
    score: float | None
    baseline: float | None
    verified_rows: int
    exact: bool
    recording: Path | None

    @property
    def quality(self) -> str:
        if self.metric == "accuracy":
            return f"accuracy {self.score:.1%} (the commonest class alone: {self.baseline:.1%})"
        return f"RMSE {self.score:.4g} (the mean alone: {self.baseline:.4g})"

    @property
    def parity(self) -> str:
        if not self.ok:
            return f"FAILED: the file differs from torch; see 'ternedge verify {self.path}'"
        closeness = "no bit differs from" if self.exact else "within tolerance of"
        return f"{closeness} torch on {self.verified_rows:,} rows"

    def __str__(self) -> str:
        epochs = f"{self.epochs} epoch{'s' * (self.epochs != 1)}"
        rows = [("trained", f"{epochs} on {self.training_rows:,} rows in {self.seconds:.1f} s")]
        if self.metric:
            rows.append(("validation", f"{self.quality} on {self.validation_rows:,} held-out rows"))
        size = f"{self.ternary_weights:,} ternary weights in {self.file_bytes:,} bytes"
        rows += [("parity", self.parity), ("wrote", f"{self.path}: {size}")]
        if self.recording:
            rows.append(("", f"{self.recording}: {self.verified_rows:,} of your rows, and torch's answers"))
        return aligned(rows, "<<")


def produce(
    blueprint: Blueprint,
    training: Dataset,
    validation: Dataset,
    path: Path,
    recording: Path | None = None,
    **settings: Any,
) -> Trained | None:
    """`settings` go to `fit`, over the blueprint's. Under torchrun, only the first process goes on."""
    start = time.perf_counter()
    held_out = (validation.arguments, validation.target) if len(validation) else None
    settings = blueprint.settings | {name: value for name, value in settings.items() if value is not None}
    history = fit(blueprint.model, (training.arguments, training.target), validation=held_out, **settings)
    seconds = time.perf_counter() - start
    if not is_first_process():
        return None

    example = training.example().arguments
    frozen = finalize(blueprint.model, example, dynamic_axes=blueprint.dynamic_axes)
    names = blueprint.input_names, blueprint.output_names
    summary = export(
        frozen, example, path, schema=training.schema, input_names=names[0], output_names=names[1]
    )
    checked = (validation if len(validation) else training).example(4)
    inputs = tuple(checked.inputs.values())
    verdict = verify(path, frozen, inputs)
    if recording:
        record(frozen, inputs, recording)
    return Trained(
        verdict.ok,
        path,
        path.stat().st_size,
        summary.ternary_weights,
        len(training),
        len(validation),
        len(history.epochs),
        seconds,
        *_score(path, training, validation),
        len(checked),
        bool(summary.exact),
        recording,
    )


def _score(
    path: Path, training: Dataset, validation: Dataset
) -> tuple[str | None, float | None, float | None]:
    if not len(validation) or validation.target is None or training.target is None:
        return None, None, None
    session, inputs, target = load(path), list(validation.inputs.values()), validation.target
    first = [spec.name for spec in session.manifest.outputs]
    parts = (as_arrays(session.run(*(x[rows] for x in inputs))) for rows in batches(inputs, divisible=True))
    output = np.concatenate([part[first.index("logits") if "logits" in first else 0] for part in parts])
    if target.dtype.kind != "f":
        answers = output.argmax(-1 if output.shape[:-1] == target.shape else 1)
        commonest = np.bincount(training.target.ravel()).argmax()
        return "accuracy", float((answers == target).mean()), float((target == commonest).mean())
    guesses = output.reshape(target.shape), training.target.mean(0, np.float64)
    score, baseline = (math.sqrt(np.square(guess - target.astype(np.float64)).mean()) for guess in guesses)
    return "RMSE", score, baseline

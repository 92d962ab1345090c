"""The demo's three models, each taken from training to a verified and timed file."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits

from ternedge.cli.blueprints import ready_made
from ternedge.cli.datasets import Dataset
from ternedge.cli.production import produce
from ternedge.cli.reporting import note
from ternedge.cli.user_models import Conversion
from ternedge.files import replacing
from ternedge.format.schema import Schema
from ternedge.khead.synthetic import synthetic_states, train_synthetic
from ternedge.nn.exporter import export
from ternedge.nn.finalization import finalize
from ternedge.nn.ternary_mlp import finalize_mlp
from ternedge.parity.verification import verify
from ternedge.runtime.benchmarking import benchmark
from ternedge.runtime.session import load
from ternedge.runtime.twins import FLOAT
from ternedge.rust_compat import QatConfig, SteTrainer
from ternedge.tables import aligned

_DIGITS_HIDDEN = (512, 512)
_TIMING_SECONDS = 0.2


@dataclass(frozen=True)
class Exhibit:
    """`ok` says that no bit differs from torch on any engine. `speedup` is over onnxruntime's best."""

    ok: bool
    title: str
    file: str
    result: str
    file_bytes: int
    float_file_bytes: int | None
    verified_rows: int
    median_seconds: float
    speedup: float | None
    speed: str

    def __str__(self) -> str:
        smaller = (
            f", {self.float_file_bytes / self.file_bytes:.1f}x smaller than float32"
            if self.float_file_bytes
            else ""
        )
        parity = "no bit differs" if self.ok else "FAILED: answers differ"
        rows = [
            ("  result", self.result),
            ("  file", f"{self.file}, {self.file_bytes:,} bytes{smaller}"),
            ("  parity", f"{parity} between torch and every engine, on {self.verified_rows:,} rows"),
            ("  speed", self.speed),
        ]
        return f"{self.title}\n{aligned(rows, '<<')}"


@dataclass(frozen=True)
class Showcase:
    ok: bool
    models: tuple[Exhibit, ...]
    folder: Path | None

    def __str__(self) -> str:
        advice = "Next, your own data:  ternedge train table.csv --target COLUMN"
        if self.folder:
            advice = f"Try:  ternedge run {self.folder / 'digits.onnx'} {self.folder / 'digits.npy'}"
        return "\n\n".join([*map(str, self.models), advice])


def run_showcase(folder: Path, kept: bool) -> Showcase:
    torch.manual_seed(0)
    pixels, digits = load_digits(return_X_y=True)
    schema = Schema(target="digit", labels=tuple("0123456789"))
    training, validation = Dataset({"x": pixels.astype(np.float32)}, digits, schema).split(0.2, seed=0)
    with replacing(folder / "digits.npy") as draft:
        np.save(draft, validation.first[:10])
    models = (
        _digits(folder / "digits.onnx", training, validation),
        _rust_mlp(folder / "rust_mlp.onnx", training, validation),
        _khead(folder / "khead.onnx"),
    )
    note("")
    return Showcase(all(model.ok for model in models), models, folder if kept else None)


def _digits(path: Path, training: Dataset, validation: Dataset) -> Exhibit:
    blueprint = ready_made(training, Conversion(), hidden=_DIGITS_HIDDEN, epochs=20)
    note(f"1/3  training {blueprint.description} on {len(training):,} handwritten digits")
    trained = produce(blueprint, training, validation, path, progress=False)
    assert trained is not None
    result = f"accuracy {trained.score:.1%} on {len(validation)} digits that it has not seen"
    return _exhibit(
        f"Handwritten digits: {blueprint.description}", result, path, trained.ok, validation.first
    )


def _rust_mlp(path: Path, training: Dataset, validation: Dataset) -> Exhibit:
    note("2/3  training the Rust crate's model, one sample a step")
    random = np.random.default_rng(0)
    w1, w2 = (random.uniform(-0.5, 0.5, shape) for shape in ((64, 32), (32, 10)))
    trainer = SteTrainer(w1, w2, QatConfig(lr=0.001, epochs=3, log_every=0))
    targets = np.eye(10)[np.asarray(training.target)]
    outcome = trainer.train(zip(training.first / 8 - 1, targets, strict=True))
    mlp, rows, threshold = trainer.finalize(), validation.first / 8 - 1, 0.3
    frozen = finalize_mlp(mlp, threshold)
    export(frozen, path=path)
    same = np.array_equal(load(path).run(rows)[0], mlp.forward(rows, threshold).trits)
    result = f"loss {outcome.final_loss:.3f}; with no scales it learns little, and is here for compatibility"
    return _exhibit(f"Rust-exact {mlp}", result, path, same and verify(path, frozen, rows).ok, rows)


def _khead(path: Path) -> Exhibit:
    note("3/3  training the K-head by REINFORCE")
    head, diagnostic = train_synthetic()
    frozen, states = finalize(head), synthetic_states(1000, seed=1)[0].numpy()
    export(frozen, path=path)
    result = (
        f"mean K from the easiest blocks to the hardest: {', '.join(f'{k:.1f}' for k in diagnostic.mean_k)}"
    )
    return _exhibit(
        "K-head: denoising steps for each block", result, path, verify(path, frozen, states).ok, states
    )


def _exhibit(title: str, result: str, path: Path, ok: bool, rows: np.ndarray) -> Exhibit:
    timing = benchmark(path, [rows], seconds=_TIMING_SECONDS, footprints=False)
    ours, sizes = timing.entries[0], {entry.name: entry.file_bytes for entry in timing.entries}
    measured = ours.median_seconds, timing.speedup, timing.headline
    return Exhibit(ok, title, path.name, result, ours.file_bytes, sizes.get(FLOAT), len(rows), *measured)

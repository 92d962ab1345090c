"""Ternary neural networks for edge CPUs: train in PyTorch, ship one ONNX file, get the same bits."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ternedge.errors import TernedgeError as TernedgeError
from ternedge.errors import needing_extras

# onnxruntime reads this as it is imported, and otherwise sends telemetry.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

if TYPE_CHECKING:
    from ternedge.format.schema import Schema as Schema
    from ternedge.graph.summaries import Summary
    from ternedge.khead import K_CHOICES as K_CHOICES
    from ternedge.khead import AdaptiveKHead as AdaptiveKHead
    from ternedge.khead import reinforce_step_count_loss as reinforce_step_count_loss
    from ternedge.nn.conversion import ternarize as ternarize
    from ternedge.nn.exporter import export as export
    from ternedge.nn.finalization import finalize as finalize
    from ternedge.parity.recording import record as record
    from ternedge.parity.verification import verify as verify
    from ternedge.runtime.library import kernel_library as kernel_library
    from ternedge.runtime.session import load as load
    from ternedge.rust_compat import QatConfig as QatConfig
    from ternedge.rust_compat import QatResult as QatResult
    from ternedge.rust_compat import SteTrainer as SteTrainer
    from ternedge.rust_compat import TernaryMLP as TernaryMLP
    from ternedge.training.compensation import warm_start as warm_start
    from ternedge.training.loop import fit as fit

# Names load on first use: a device has no torch, and running a model needs no onnx.
_HOMES = {
    "Schema": "format.schema",
    "QatConfig": "rust_compat",
    "QatResult": "rust_compat",
    "SteTrainer": "rust_compat",
    "TernaryMLP": "rust_compat",
    "kernel_library": "runtime.library",
    "load": "runtime.session",
    "record": "parity.recording",
    "verify": "parity.verification",
    "ternarize": "nn.conversion",
    "finalize": "nn.finalization",
    "export": "nn.exporter",
    "warm_start": "training.compensation",
    "fit": "training.loop",
    "K_CHOICES": "khead",
    "AdaptiveKHead": "khead",
    "reinforce_step_count_loss": "khead",
}


def summary(subject: Any) -> "Summary":
    """Describe an exported file, or a model before or after `finalize`, layer by layer."""
    if isinstance(subject, str | os.PathLike):
        from ternedge.graph.summaries import summarise_file

        return summarise_file(subject)
    with needing_extras("summarising a model"):
        from ternedge.nn.records import summarise_model
    return summarise_model(subject)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ternedge' has no attribute {name!r}")
    with needing_extras(f"ternedge.{name}"):
        globals()[name] = getattr(import_module(f"ternedge.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted(["TernedgeError", "summary", *_HOMES])

"""The quantization-aware trainer and the model of the Rust crate `ternlang_ml`, equal to it bit for bit."""

from ternedge.rust_compat.mlp import ForwardPass, TernaryMLP
from ternedge.rust_compat.trainer import QatConfig, QatResult, SteTrainer

__all__ = ["ForwardPass", "QatConfig", "QatResult", "SteTrainer", "TernaryMLP"]

"""Straight-through training of a TernaryMLP, one sample a step, in the Rust's order of operations."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ternedge.errors import TernedgeError
from ternedge.rust_compat.arithmetic import ZERO, floats, ordered_sum, quantize, quantize_matrix, threshold_of
from ternedge.rust_compat.mlp import TernaryMLP, check_shapes


@dataclass(frozen=True)
class QatConfig:
    """A latent with `|w| > clip_threshold` gets no gradient. `log_every=0` is silent."""

    lr: float = 0.01
    epochs: int = 100
    clip_threshold: float = 1.0
    log_every: int = 10

    def __post_init__(self) -> None:
        floats(self.lr, "lr")
        if not self.clip_threshold >= 0:
            raise TernedgeError(f"clip_threshold must be 0 or more, not {self.clip_threshold}")
        if self.epochs < 0 or self.log_every < 0:
            raise TernedgeError("epochs and log_every must be 0 or more")


@dataclass(frozen=True)
class QatResult:
    """The last epoch's mean step loss, and the share of latents still inside the clip window."""

    final_loss: float
    epochs_run: int
    active_gradient_fraction: float


class SteTrainer:
    """Holds float32 `w1_latent` `[in, hidden]` and `w2_latent` `[hidden, out]`, and trains them in place."""

    def __init__(self, w1: ArrayLike, w2: ArrayLike, config: QatConfig | None = None) -> None:
        self.w1_latent = floats(w1, "w1")
        self.w2_latent = floats(w2, "w2")
        check_shapes(self.w1_latent, self.w2_latent)
        self.config = config or QatConfig()
        # Allocating matrices of this size in every step would cost more than the arithmetic.
        self._scratch = np.empty_like(self.w1_latent), np.empty_like(self.w2_latent)

    @classmethod
    def from_f32(
        cls,
        in_features: int,
        hidden_size: int,
        out_features: int,
        w1: ArrayLike,
        w2: ArrayLike,
        config: QatConfig | None = None,
    ) -> "SteTrainer":
        """Start from latent floats, given as matrices or flat and row-major."""
        first = _shaped(w1, "w1", in_features, hidden_size)
        return cls(first, _shaped(w2, "w2", hidden_size, out_features), config)

    @classmethod
    def from_mlp(cls, mlp: TernaryMLP, config: QatConfig | None = None) -> "SteTrainer":
        """Start with a model's trits as the latents."""
        return cls(mlp.w1, mlp.w2, config)

    def train_step(self, x: ArrayLike, target: ArrayLike) -> float:
        """Learn from one sample, and return its mean squared error."""
        return float(self._step(*self._sample(x, target, "")))

    def train(self, samples: Iterable[tuple[ArrayLike, ArrayLike]]) -> QatResult:
        """Run the (input, target) pairs in their given order, `config.epochs` times, logging to stderr."""
        config = self.config
        pairs = [self._sample(x, target, f" of sample {index}") for index, (x, target) in enumerate(samples)]
        if not pairs:
            raise TernedgeError("there are no samples to train on")
        mean_loss = 0.0
        for epoch in range(1, config.epochs + 1):
            losses = np.array([self._step(x, target) for x, target in pairs], np.float32)
            mean_loss = float(ordered_sum(losses) / np.float32(len(pairs)))
            if config.log_every and epoch % config.log_every == 0:
                print(f"epoch {epoch}/{config.epochs}  loss {mean_loss:.6f}", file=sys.stderr)
        latents = np.concatenate([self.w1_latent.ravel(), self.w2_latent.ravel()])
        active = np.count_nonzero(np.abs(latents) <= np.float32(config.clip_threshold))
        return QatResult(mean_loss, config.epochs, float(np.float32(active) / np.float32(latents.size)))

    def finalize(self) -> TernaryMLP:
        """Quantize each latent matrix at its own threshold."""
        return TernaryMLP(quantize_matrix(self.w1_latent), quantize_matrix(self.w2_latent))

    def _sample(self, x: ArrayLike, target: ArrayLike, which: str) -> tuple[np.ndarray, np.ndarray]:
        inputs, outputs = len(self.w1_latent), self.w2_latent.shape[1]
        return _shaped(x, f"the input{which}", inputs), _shaped(target, f"the target{which}", outputs)

    def _step(self, x: np.ndarray, target: np.ndarray) -> np.ndarray:
        scratch1, scratch2 = self._scratch
        q1, frozen1 = self._quantized(self.w1_latent, scratch1)
        q2, frozen2 = self._quantized(self.w2_latent, scratch2)

        np.copyto(scratch1, q1)
        pre = ordered_sum(np.multiply(scratch1, x[:, None], out=scratch1))
        act = quantize(pre, ZERO).astype(np.float32)
        error = ordered_sum(act[:, None] * q2) - target

        count = np.float32(len(target))
        dy = (np.float32(2) * error) / count
        dpre = np.where(pre == 0, ZERO, ordered_sum(dy[:, None] * q2.T))
        self._descend(self.w2_latent, np.outer(act, dy, out=scratch2), frozen2)
        self._descend(self.w1_latent, np.outer(x, dpre, out=scratch1), frozen1)
        return ordered_sum(error * error) / count

    def _quantized(self, latents: np.ndarray, scratch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The trits of a matrix, and which of its latents lie outside the clip window."""
        magnitudes = np.abs(latents, out=scratch)
        frozen = magnitudes > np.float32(self.config.clip_threshold)
        return quantize(latents, threshold_of(magnitudes)), frozen

    def _descend(self, latents: np.ndarray, gradient: np.ndarray, frozen: np.ndarray) -> None:
        if frozen.any():
            gradient.view(np.int32)[...] *= ~frozen  # as integers: no branch, and infinity becomes 0 too
        gradient *= np.float32(self.config.lr)
        latents -= gradient


def _shaped(values: ArrayLike, name: str, *shape: int) -> np.ndarray:
    array = floats(values, name)
    if min(shape) < 1 or array.shape not in (shape, (np.prod(shape),)):
        raise TernedgeError(f"{name} must have shape {shape}, not {array.shape}")
    return array.reshape(shape)

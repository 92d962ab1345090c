"""The monotone-difficulty diagnostic: do harder blocks get more steps?"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy.stats import entropy, spearmanr


@dataclass(frozen=True)
class Diagnostic:
    """`mean_k` has one value for each bucket of difficulty, easiest first; `spearman` is their trend.

    `entropy` is that of the action distribution averaged over inputs, in nats; near 0, the head has collapsed
    onto one K. `entropy_per_input` is the mean of each input's own, and is near 0 for any decided head.
    """

    mean_k: tuple[float, ...]
    spearman: float
    entropy: float
    entropy_per_input: float

    def __str__(self) -> str:
        return (
            f"mean K, easiest to hardest: {'  '.join(f'{k:.2f}' for k in self.mean_k)}\n"
            f"Spearman correlation {self.spearman:.2f}; entropy {self.entropy:.2f} nats over all inputs, "
            f"{self.entropy_per_input:.3f} per input"
        )


def diagnose(logits: torch.Tensor, k_choices: Sequence[int], bucket: np.ndarray) -> Diagnostic:
    """From a head's `logits` [n, choices] and each state's `bucket` [n] of difficulty."""
    k = np.array(k_choices)[logits.argmax(-1).cpu().numpy()]
    probabilities = logits.detach().softmax(-1).cpu().numpy()
    buckets = np.unique(bucket)
    mean_k = tuple(float(k[bucket == level].mean()) for level in buckets)
    return Diagnostic(
        mean_k,
        spearman=float(spearmanr(buckets, mean_k).statistic) if len(set(mean_k)) > 1 else 0.0,
        entropy=float(entropy(probabilities.mean(0))),
        entropy_per_input=float(entropy(probabilities, axis=1).mean()),
    )

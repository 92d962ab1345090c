"""What `fit` reports, and how it watches the trits."""

from dataclasses import dataclass

import torch
from torch import nn

from ternedge.errors import TernedgeError
from ternedge.nn.layers import named_sites


@dataclass(frozen=True)
class EpochReport:
    """`score` is the validation `metric`. `zeros` is each layer's share of zero weights, and `flips` the
    share of all weights that end the epoch on another level than they began it."""

    epoch: int
    loss: float
    metric: str
    score: float | None
    zeros: dict[str, float]
    flips: float
    seconds: float

    def __str__(self) -> str:
        parts = [f"epoch {self.epoch}", f"loss {self.loss:.4f}"]
        if self.score is not None:
            parts.append(f"validation {self.metric} {self.score:.4f}")
        if self.zeros:
            parts.append(f"flips {self.flips:.1%}")
            parts.append("zeros " + " ".join(f"{share:.0%}" for share in self.zeros.values()))
        return "  ".join([*parts, f"{self.seconds:.1f} s"])


@dataclass(frozen=True)
class FitReport:
    """`resumed_after` counts the epochs that came from a checkpoint."""

    epochs: tuple[EpochReport, ...]
    device: str
    resumed_after: int = 0

    @property
    def loss(self) -> float:
        return self.epochs[-1].loss

    @property
    def score(self) -> float | None:
        return self.epochs[-1].score

    def __str__(self) -> str:
        return "\n".join(map(str, self.epochs))


class TritWatch:
    """Compares the model's rounded weights from one epoch to the next."""

    def __init__(self, model: nn.Module) -> None:
        self._model = model
        self._levels = self._read()

    def look(self, epoch: int) -> tuple[dict[str, float], float]:
        """Each layer's share of zeros, and the share of flips since the last look."""
        before, self._levels = self._levels, self._read()
        zeros = {
            name: 1 - int(levels.count_nonzero()) / levels.numel() for name, levels in self._levels.items()
        }
        for name, share in zeros.items():
            if share == 1:
                raise TernedgeError(
                    f"every weight of layer {name} is zero after epoch {epoch}, so it passes nothing on: "
                    "initialise it with random weights, and check that it is not frozen"
                )
        flips = sum(int((levels != before[name]).count_nonzero()) for name, levels in self._levels.items())
        return zeros, flips / max(sum(levels.numel() for levels in before.values()), 1)

    @torch.no_grad()
    def _read(self) -> dict[str, torch.Tensor]:
        return {
            name: site.weight_quantizer(weight.flatten(1).float())[0].to(torch.int8)
            for name, site, weight in named_sites(self._model)
        }

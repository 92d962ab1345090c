"""`fit`: minibatch training for a ternary or a float model."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import torch
from torch import nn
from tqdm.auto import tqdm

from ternedge.errors import TernedgeError
from ternedge.files import PathLike
from ternedge.nn.calls import failure
from ternedge.nn.layers import named_sites
from ternedge.training.batches import Batch, Batches
from ternedge.training.checkpoints import resume_checkpoint, save_checkpoint
from ternedge.training.evaluation import batch_norms, in_mode, settle_statistics, validate
from ternedge.training.objectives import Loss, Objective
from ternedge.training.optimizers import default_learning_rate, make_optimizer
from ternedge.training.processes import Process
from ternedge.training.reports import EpochReport, FitReport, TritWatch
from ternedge.training.schedule import Schedule

_SETTLING_BATCHES = 100
_MOST_LINES = 20
_MOST_EASING = 0.9  # the last steps must train the weights that ship


@dataclass(frozen=True)
class _Settings:
    """All that a resumed run must share with the run that it continues."""

    epochs: int
    seed: int
    batch_size: int
    learning_rate: float
    weight_decay: float
    label_smoothing: float
    optimizer: str
    ease_in: float
    teacher_share: float
    bfloat16: bool

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size"):
            if not isinstance(value := getattr(self, name), int) or value < 1:
                raise TernedgeError(f"{name} must be a whole number of 1 or more, not {value!r}")
        if not (
            0 < self.learning_rate < math.inf and self.weight_decay >= 0 and 0 <= self.label_smoothing < 1
        ):
            raise TernedgeError(
                "learning_rate must be above 0, weight_decay 0 or more, and label_smoothing in [0, 1)"
            )
        if self.optimizer not in ("adamw", "muon"):
            raise TernedgeError(f"optimizer must be 'adamw' or 'muon', not {self.optimizer!r}")
        for name, most in (("ease_in", _MOST_EASING), ("teacher_share", 1)):
            if not 0 <= (value := getattr(self, name)) <= most:
                raise TernedgeError(f"{name} must lie between 0 and {most}, not {value!r}")


def fit(
    model: nn.Module,
    data: Any,
    *,
    epochs: int = 10,
    seed: int = 0,
    validation: Any = None,
    batch_size: int = 128,
    learning_rate: float | None = None,
    weight_decay: float = 0.05,
    label_smoothing: float = 0.1,
    optimizer: str = "adamw",
    ease_in: float = 0.0,
    teacher: nn.Module | None = None,
    teacher_share: float = 0.5,
    loss: Loss | None = None,
    checkpoint: PathLike | None = None,
    device: str | torch.device | None = None,
    bfloat16: bool = False,
    progress: bool = True,
) -> FitReport:
    """Train in place. The model ends in eval mode, on the device where it began.

    `data` and `validation` are `(x, y)` or a DataLoader. `x` is a tensor, or a tuple or dict of them. Integer
    targets are classes and float ones a regression; `loss(output, y)` replaces both. With a `teacher`, `y` may
    be None. `checkpoint` is written after each epoch, and resumed if it exists. Under torchrun, the processes
    share out each batch. `ease_in` is the share of the steps over which the weights go from float to ternary.
    """
    if not isinstance(model, nn.Module) or not any(
        parameter.requires_grad for parameter in model.parameters()
    ):
        raise TernedgeError("fit takes a torch module that has parameters to train")
    if teacher is not None and set(teacher.parameters()) & set(model.parameters()):
        raise TernedgeError(
            "the teacher shares parameters with the model: ternarize a copy.deepcopy of it instead"
        )
    rate = default_learning_rate(model) if learning_rate is None else learning_rate
    settings = _Settings(
        epochs,
        seed,
        batch_size,
        rate,
        weight_decay,
        label_smoothing,
        optimizer,
        ease_in,
        teacher_share,
        bfloat16,
    )
    batches = Batches(data, batch_size)
    held_out = None if validation is None else Batches(validation, batch_size, "validation")
    process = Process.join(device)
    with ExitStack() as scope:
        scope.enter_context(torch.random.fork_rng([process.device] if process.device.type == "cuda" else []))
        scope.enter_context(torch.enable_grad())
        scope.enter_context(_visiting(model, process.device))
        if teacher is not None:
            scope.enter_context(_visiting(teacher, process.device))
            scope.enter_context(in_mode(teacher, training=False))
        run = _Run(
            Objective(model, teacher, loss, label_smoothing, teacher_share), settings, process, progress
        )
        scope.callback(run.schedule.end)
        try:
            report = run.train(batches, held_out, checkpoint)
        except (RuntimeError, ValueError, IndexError) as error:
            raise failure(model, error, "train") from error
    model.eval()
    return report


class _Run:
    def __init__(self, objective: Objective, settings: _Settings, process: Process, progress: bool) -> None:
        self.objective, self.settings, self.process = objective, settings, process
        self.model = objective.model
        self.optimizer = make_optimizer(self.model, settings.weight_decay, settings.optimizer == "muon")
        self.shown = progress and process.rank == 0
        self.schedule = Schedule(self.model, self.optimizer, settings.learning_rate, settings.ease_in)

    def train(self, batches: Batches, held_out: Batches | None, checkpoint: PathLike | None) -> FitReport:
        history, identity = [], {}
        if checkpoint is not None:
            identity = self._identity(batches)
            history = resume_checkpoint(checkpoint, self.model, self.optimizer, identity)
        resumed_after = len(history)
        runner, watch = self.process.wrap(self.model), TritWatch(self.model)
        for epoch in range(resumed_after + 1, self.settings.epochs + 1):
            start = time.perf_counter()
            # Seeding each epoch afresh is what makes a resumed run equal to an unbroken one.
            torch.manual_seed((self.settings.seed * 1_000_003 + epoch) % 2**63)
            loss = self._epoch(runner, batches, epoch)
            if epoch == self.settings.epochs:
                settle_statistics(self.model, islice(self._stream(batches, 0), _SETTLING_BATCHES))
            self.process.agree_on_buffers(self.model)
            zeros, flips = watch.look(epoch)
            metric, score = "", None
            if held_out is not None:
                metric, score = validate(self.objective, map(self._on_device, held_out.epoch(0)))
            history.append(EpochReport(epoch, loss, metric, score, zeros, flips, time.perf_counter() - start))
            if checkpoint is not None and self.process.rank == 0:
                save_checkpoint(checkpoint, self.model, self.optimizer, identity, history)
            if (
                self.shown
                and (self.settings.epochs - epoch) % math.ceil(self.settings.epochs / _MOST_LINES) == 0
            ):
                tqdm.write(str(history[-1]), file=sys.stderr)
        return FitReport(tuple(history), str(self.process.device), resumed_after)

    def _epoch(self, runner: nn.Module, batches: Batches, epoch: int) -> float:
        settings, losses = self.settings, []
        self.schedule.begin_epoch()
        self.model.train()
        title, hidden = f"epoch {epoch}/{settings.epochs}", None if self.shown else True
        for index, batch in enumerate(
            tqdm(self._stream(batches, epoch), title, len(batches), False, disable=hidden)
        ):
            self.schedule.begin_step((epoch - 1) * len(batches) + index, settings.epochs * len(batches))
            part, weight = (batch, 1.0) if batches.sharded else self.process.share(batch)
            with torch.autocast(self.process.device.type, torch.bfloat16, enabled=settings.bfloat16):
                loss = self.objective(runner, part) * weight
            losses.append(self.process.mean(loss.detach()))
            if not math.isfinite(losses[-1]):
                raise TernedgeError(
                    f"the loss became {'NaN' if math.isnan(losses[-1]) else 'infinite'} at step {index + 1} of "
                    f"epoch {epoch}: check the data for NaN and huge values, or lower learning_rate"
                )
            loss.backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
        if not losses:
            raise TernedgeError("a model with BatchNorm needs batches of two rows or more")
        return sum(losses) / len(losses)

    def _stream(self, batches: Batches, epoch: int) -> Iterator[Batch]:
        fewest = 2 if batch_norms(self.model) else 1
        return (self._on_device(batch) for batch in batches.epoch(epoch) if len(batch) >= fewest)

    def _on_device(self, batch: Batch) -> Batch:
        return batch.map(lambda tensor: tensor.to(self.process.device))

    def _identity(self, batches: Batches) -> dict[str, str]:
        kinds = sorted({site.extra_repr() for _, site, _ in named_sites(self.model)})
        return {name: str(value) for name, value in asdict(self.settings).items()} | {
            "data": batches.fingerprint(),
            "teacher": "absent" if self.objective.teacher is None else "present",
            "quantization": "; ".join(kinds) or "none",
        }


@contextmanager
def _visiting(model: nn.Module, device: torch.device) -> Iterator[None]:
    home = next((parameter.device for parameter in model.parameters()), device)
    model.to(device)
    try:
        yield
    finally:
        model.to(home)

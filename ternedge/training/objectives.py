"""What `fit` minimises: a loss on the labels, the distance to a teacher, or both."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ternedge.errors import TernedgeError
from ternedge.nn.calls import named_outputs
from ternedge.training.batches import Batch

Loss = Callable[[Any, Tensor], Tensor]
_TEMPERATURE = 2.0
_HIDDEN_WEIGHT = 10.0


def prediction(result: Any) -> Tensor:
    """The output that is trained: the only one, the one named "logits", or the first."""
    if isinstance(result, Tensor):
        return result
    outputs = named_outputs(result)
    return outputs.get("logits", next(iter(outputs.values())))


def is_class(target: Tensor | None) -> bool:
    return target is not None and not target.is_floating_point()


def class_scores(output: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """Scores as `[n, classes]` and labels as `[n]`. Classes lie on axis 1, or last for token labels."""
    if output.ndim == target.ndim == 2 and target.shape[1] == 1:
        target = target[:, 0]
    if output.shape[:1] + output.shape[2:] == target.shape and output.shape[:-1] != target.shape:
        output = output.movedim(1, -1)
    if output.shape[:-1] != target.shape:
        raise TernedgeError(
            f"labels of shape {list(target.shape)} do not fit outputs of shape {list(output.shape)}"
        )
    low, high, classes = int(target.min()), int(target.max()), output.shape[-1]
    if low < 0 or high >= classes or classes < 2:
        raise TernedgeError(
            f"integer targets are class numbers; they run from {low} to {high}, and the model has {classes} "
            "outputs. For regression, pass float targets"
        )
    return output.reshape(-1, classes), target.reshape(-1).long()


def regression_target(output: Tensor, target: Tensor) -> Tensor:
    if output.squeeze(-1).shape != target.squeeze(-1).shape:
        raise TernedgeError(
            f"float targets of shape {list(target.shape)} do not fit outputs of shape {list(output.shape)}. "
            "For classes, pass integer targets"
        )
    return target.reshape(output.shape).to(output.dtype)


@dataclass(frozen=True)
class Objective:
    """Cross-entropy for integer targets, squared error for float ones, or the caller's `loss`.

    A teacher adds the divergence of softened class probabilities (Hinton et al., 2015), or without class
    labels the squared error of the outputs. It also adds the relative squared error after each LayerNorm
    that both models have: a transformer recovers far sooner when every block has its own target.
    """

    model: nn.Module
    teacher: nn.Module | None
    loss: Loss | None
    label_smoothing: float
    teacher_share: float

    def __call__(self, runner: nn.Module, batch: Batch) -> Tensor:
        """`runner` is the model, or its DistributedDataParallel wrapper."""
        if self.teacher is None:
            return self._on_labels(batch.inputs.apply(runner), batch.target)
        with torch.no_grad(), _hidden_states(self.teacher) as wanted_states:
            wanted = prediction(batch.inputs.apply(self.teacher)).float()
        with _hidden_states(self.model) as states:
            result = batch.inputs.apply(runner)
        classes = batch.target if self.loss is None and is_class(batch.target) else None
        total = _distance(prediction(result).float(), wanted, classes)
        if batch.target is not None:
            total = torch.lerp(self._on_labels(result, batch.target), total, self.teacher_share)
        gaps = [
            functional.mse_loss(state, wanted_states[name])
            / wanted_states[name].square().mean().clamp(min=1e-12)
            for name, state in states.items()
            if name in wanted_states and state.shape == wanted_states[name].shape
        ]
        if not gaps:
            return total
        # The gaps are relative and a squared error is not, so large outputs would drown them.
        size = wanted.square().mean().clamp(min=1) if classes is None else 1
        return total + _HIDDEN_WEIGHT * size * torch.stack(gaps).mean()

    def _on_labels(self, result: Any, target: Tensor | None) -> Tensor:
        if target is None:
            raise TernedgeError("the data has no targets: pass (x, y), or a teacher to learn from")
        if self.loss is not None:
            return self.loss(result, target)
        output = prediction(result).float()
        if is_class(target):
            return functional.cross_entropy(
                *class_scores(output, target), label_smoothing=self.label_smoothing
            )
        return functional.mse_loss(output, regression_target(output, target))


def _distance(output: Tensor, wanted: Tensor, classes: Tensor | None) -> Tensor:
    if output.shape != wanted.shape:
        raise TernedgeError(
            f"the teacher's output is {list(wanted.shape)} and the model's {list(output.shape)}"
        )
    if classes is None:
        return functional.mse_loss(output, wanted)
    ours, theirs = (
        (class_scores(scores, classes)[0] / _TEMPERATURE).log_softmax(1) for scores in (output, wanted)
    )
    return functional.kl_div(ours, theirs, reduction="batchmean", log_target=True) * _TEMPERATURE**2


@contextmanager
def _hidden_states(model: nn.Module) -> Iterator[dict[str, Tensor]]:
    states: dict[str, Tensor] = {}
    names = {module: name for name, module in model.named_modules() if isinstance(module, nn.LayerNorm)}

    def keep(module: nn.LayerNorm, _: Any, output: Tensor) -> None:
        states[names[module]] = output.to(torch.float32, copy=True)

    with ExitStack() as hooks:
        # Torch's fused encoder would never call its LayerNorms.
        hooks.callback(torch.backends.mha.set_fastpath_enabled, torch.backends.mha.get_fastpath_enabled())
        torch.backends.mha.set_fastpath_enabled(False)
        for module in names:
            hooks.enter_context(module.register_forward_hook(keep))
        yield states

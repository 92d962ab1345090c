"""Passes over the data that change no weight: validation, and settling the running statistics."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ternedge.nn.sites import Site
from ternedge.training.batches import Batch
from ternedge.training.objectives import Objective, class_scores, is_class, prediction, regression_target


@contextmanager
def in_mode(model: nn.Module, training: bool) -> Iterator[None]:
    """Afterwards every module has its own former mode again."""
    modes = {module: module.training for module in model.modules()}
    model.train(training)
    try:
        yield
    finally:
        for module, mode in modes.items():
            module.training = mode


def batch_norms(model: nn.Module) -> list[nn.modules.batchnorm._BatchNorm]:
    return [module for module in model.modules() if isinstance(module, nn.modules.batchnorm._BatchNorm)]


@torch.no_grad()
def validate(objective: Objective, batches: Iterable[Batch]) -> tuple[str, float]:
    """Accuracy for classes, root mean squared error for regression, and otherwise the loss."""
    metric, total, count = "loss", 0.0, 0
    with in_mode(objective.model, training=False):
        for batch in batches:
            if batch.target is None or objective.loss is not None:
                values = objective(objective.model, batch).expand(len(batch))
            elif is_class(batch.target):
                scores, labels = class_scores(prediction(batch.inputs.apply(objective.model)), batch.target)
                metric, values = "accuracy", scores.argmax(1) == labels
            else:
                output = prediction(batch.inputs.apply(objective.model))
                metric, values = "RMSE", (output - regression_target(output, batch.target)).square()
            total, count = total + float(values.sum()), count + values.numel()
    return metric, (total / count) ** (0.5 if metric == "RMSE" else 1)


@torch.no_grad()
def settle_statistics(model: nn.Module, batches: Iterable[Batch]) -> None:
    """Estimate BatchNorm's statistics afresh, and let activation ranges follow, with dropout off.

    A moving average lags behind weights that flip between levels (Nagel et al., Overcoming Oscillations in
    Quantization-Aware Training, 2022).
    """
    momenta = {norm: norm.momentum for norm in batch_norms(model)}
    sites = [module for module in model.modules() if isinstance(module, Site) and module.static]
    with in_mode(model, training=False):
        for module in [*momenta, *sites]:
            module.train()
        try:
            for seen, batch in enumerate(batches if momenta or sites else ()):
                for norm in momenta:
                    norm.momentum = 1 / (seen + 1)
                batch.inputs.apply(model)
        finally:
            for norm, momentum in momenta.items():
                norm.momentum = momentum

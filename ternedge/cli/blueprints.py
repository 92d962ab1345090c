"""Which model `train` fits to a data set, and with what settings: a ready-made one, or the user's own."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from ternedge.cli.datasets import Dataset
from ternedge.cli.user_models import Conversion, OwnModel
from ternedge.errors import TernedgeError
from ternedge.nn.calls import Arguments, as_tensor, failure
from ternedge.training.evaluation import in_mode
from ternedge.training.objectives import prediction
from ternedge.training.scaling import TargetUnits
from ternedge.training.small_cnn import guess_axes, make_small_cnn
from ternedge.training.table_mlp import make_table_mlp, table_settings

_HIDDEN = {"mlp": (128, 128), "cnn": (128,)}


@dataclass(frozen=True)
class Blueprint:
    """`settings` are arguments of `fit`. The rest, where given, are arguments of `finalize` and `export`."""

    model: nn.Module
    description: str
    settings: dict[str, Any]
    dynamic_axes: dict[str, list[int]] | None = None
    input_names: list[str] | None = None
    output_names: list[str] | None = None


def ready_made(
    data: Dataset,
    conversion: Conversion,
    kind: str | None = None,
    hidden: tuple[int, ...] | None = None,
    axes: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
) -> Blueprint:
    """An MLP for rows of one axis and a CNN for more, unless `kind` says which."""
    schema = data.schema
    if data.target is None or len(data.inputs) > 1:
        raise TernedgeError(
            "the data must hold one array of inputs, x, and one of targets, y; see --target and --drop"
        )
    x, y = as_tensor(data.first), as_tensor(data.target).reshape(len(data), -1)
    if not (schema.labels or y.is_floating_point()):
        raise TernedgeError(
            "the target has several integers a row: store one class a row, or pass --task regression"
        )
    kind = kind or ("cnn" if x.ndim > 2 or axes else "mlp")
    outputs, hidden = len(schema.labels) or y.shape[1], hidden or _HIDDEN[kind]
    settings: dict[str, Any] = {}
    if kind == "mlp":
        categories = {schema.columns.index(name): len(texts) for name, texts in schema.categories.items()}
        model = make_table_mlp(x, outputs, hidden, categories)
        description = f"an MLP of {'-'.join(map(str, [math.prod(x.shape[1:]), *hidden, outputs]))}"
        settings = table_settings(len(x), epochs, batch_size)
    elif schema.categories:
        raise TernedgeError(f"a CNN cannot read the text in column {next(iter(schema.categories))!r}")
    else:
        axes = axes or guess_axes(x.shape[1:])
        model = make_small_cnn(x, outputs, hidden, axes)
        description = f"a CNN on rows of {' x '.join(map(str, x.shape[1:]))} (--axes {axes})"
        settings = {"batch_size": min(max(len(x) // 32, 16), 128)}
    if not schema.labels:
        model.add_module("units", units := TargetUnits(y))
        settings["loss"] = units.loss
    output = "scores" if schema.labels else "values"
    return Blueprint(conversion.apply(model), description, settings, {"input": [0]}, ["x"], [output])


def own(model: OwnModel, distil: bool, labelled: bool) -> Blueprint:
    if distil and model.original is None:
        raise TernedgeError("--teacher needs float weights, and these are ternary already")
    if not (distil or labelled):
        raise TernedgeError(
            "the data has no target (see --target), and without float --weights there is no teacher"
        )
    description = f"{type(model.ternary).__name__}{', taught by its float self' * distil}"
    return Blueprint(model.ternary, description, {"teacher": model.original} if distil else {})


def numbered_for(model: OwnModel, data: Dataset, pretrained: bool) -> Dataset:
    """The data with a label for each of the model's outputs. A class that is a number is that output."""
    labels = data.schema.labels
    if not labels or data.target is None:
        return data
    try:
        with torch.no_grad(), in_mode(model.ternary, training=False):
            outputs = prediction(Arguments.of(data.rows(slice(2)).arguments).apply(model.ternary)).shape[-1]
    except Exception as error:  # the user's code may raise anything
        raise failure(model.ternary, error, "run the data through", "Check its shape and dtype") from error
    numbers = tuple(map(str, range(outputs)))
    if set(labels) <= set(numbers):
        return Dataset(
            data.inputs, np.array(labels, np.int64)[data.target], replace(data.schema, labels=numbers)
        )
    if pretrained:
        raise TernedgeError(
            f"only class numbers from 0 to {outputs - 1} say which label is which of these weights' outputs"
        )
    if len(labels) != outputs:
        raise TernedgeError(f"the target has {len(labels)} classes, and the model has {outputs} outputs")
    return data

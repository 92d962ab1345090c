"""The rows of a summary: each layer that has weights, with its size and, if it is not ternary, the reason."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
import torch
from torch import nn

from ternedge.errors import TernedgeError
from ternedge.format.layer import Layer
from ternedge.format.manifest import LayerRecord
from ternedge.format.packing import TRITS_PER_BYTE, packed_width
from ternedge.graph.summaries import Summary
from ternedge.nn.conversion import FLOAT_REASON
from ternedge.nn.finalized import FinalizedModel
from ternedge.nn.layers import Ternary, named_sites
from ternedge.nn.lowering.averages import WINDOW_SUM
from ternedge.nn.ternary_mlp import finalize_mlp
from ternedge.rust_compat import TernaryMLP


def summarise_model(model: Any) -> Summary:
    model = finalize_mlp(model, None) if isinstance(model, TernaryMLP) else model
    if isinstance(model, FinalizedModel):
        layers = {module.name: module.layer() for module in model.integer_layers()}
        return Summary(finalized_records(model, layers, {}), inputs=model.inputs)
    if not isinstance(model, nn.Module):
        raise TernedgeError(f"summary takes a path or a model, not a {type(model).__name__}")
    records, seen = [], set()
    for name, site, weight in named_sites(model):
        levels = site.weight_quantizer(weight.detach().flatten(1).float())[0].cpu().numpy()
        tied = weight.data_ptr() in seen
        seen.add(weight.data_ptr())
        kind = "Embedding" if site.activations == "indices" else "Linear" if weight.ndim == 2 else "Conv"
        records.append(_record(name, kind, levels, site.packed, tied))
    # Whether a BatchNorm folds away is not known until the model is traced.
    settled = (Ternary, nn.modules.batchnorm._BatchNorm)
    floats = [
        f"{path}.{name}".lstrip(".")
        for path, module in model.named_modules()
        for name, _ in module.named_parameters(recurse=False)
        if not isinstance(module, settled)
    ]
    return Summary((*records, *float_records(model, floats)))


def finalized_records(
    model: FinalizedModel, layers: dict[str, Layer], positions: dict[str, int]
) -> tuple[LayerRecord, ...]:
    """`layers` are the model's, packed. `positions` says at how many places each applies its weights for one row."""
    records, seen = [], set()
    for module in model.integer_layers():
        if "weights" in module.operator.tensors and not module.name.endswith(WINDOW_SUM):
            layer = layers[module.name]
            stored = layer.tensors["weights"]
            content = (stored.shape, stored.tobytes())
            used = 0 if layer.operator.kind == "Embedding" else positions.get(layer.name, 0)
            weights, operator = module.weights.cpu().numpy(), layer.operator
            records.append(
                _record(layer.name, operator.name, weights, operator.packed, content in seen, used)
            )
            seen.add(content)
    return (*records, *model.float_layers)


def float_records(model: nn.Module, names: Collection[str]) -> tuple[LayerRecord, ...]:
    """One row for each module that owns any of the named parameters."""
    owned: dict[str, list[torch.Tensor]] = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if name in names:
            owned.setdefault(name.rpartition(".")[0], []).append(parameter)
    records = []
    for path, parameters in owned.items():
        module, shape = model.get_submodule(path), max((tuple(p.shape) for p in parameters), key=math.prod)
        size = 4 * sum(parameter.numel() for parameter in parameters)
        records.append(
            LayerRecord(path or "model", type(module).__name__, shape, 32, size, reason=_reason(module))
        )
    return tuple(records)


def _record(
    name: str, operator: str, levels: np.ndarray, packed: bool, tied: bool, positions: int = 0
) -> LayerRecord:
    outputs, fan_in = levels.shape
    return LayerRecord(
        name,
        operator,
        (outputs, fan_in),
        bits=8 / TRITS_PER_BYTE if packed else 8,
        bytes=0 if tied else outputs * (packed_width(fan_in) if packed else fan_in),
        macs=positions * levels.size,
        zeros=round(1 - int(np.count_nonzero(levels)) / levels.size, 3),
        reason="" if packed else "matches an eight_bit pattern",
    )


def _reason(module: nn.Module) -> str:
    if hasattr(module, FLOAT_REASON):
        return getattr(module, FLOAT_REASON)
    if isinstance(module, Ternary):
        return "forward reads its parameters directly, without calling it"
    if isinstance(module, nn.modules.batchnorm._BatchNorm):
        return "it does not directly follow a ternary layer"
    if isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d | nn.Embedding | nn.MultiheadAttention):
        return "not ternarized"
    return "no ternary form"

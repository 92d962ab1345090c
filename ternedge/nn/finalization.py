"""`finalize`: from a trained model to the exact integer arithmetic of its file."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np
import torch
from torch import nn

from ternedge.errors import TernedgeError, first_line
from ternedge.format.manifest import TensorSpec
from ternedge.format.schema import Schema
from ternedge.nn.calls import Arguments, checked_example, named_outputs, run_example
from ternedge.nn.finalized import FinalizedModel
from ternedge.nn.layers import named_sites
from ternedge.nn.lowering.capture import Axis, capture
from ternedge.nn.lowering.emission import lower
from ternedge.nn.records import float_records
from ternedge.parity.comparison import decisions
from ternedge.parity.recording import live_answers

DynamicAxes = Mapping[str, Sequence[int]]


@runtime_checkable
class _SelfDescribing(Protocol):
    """A model, such as the K-head, that knows what its file should compute. It may be all float."""

    export_kind: str
    schema: Schema

    def for_export(self) -> tuple[nn.Module, Any, tuple[str, ...]]:
        """The module to finalize, an example for it, and the names of its outputs."""


def finalize(
    model: nn.Module, example: Any = None, *, dynamic_axes: DynamicAxes | None = None
) -> FinalizedModel:
    """Fold and round a ternary model into integer layers. The model itself is left as it is.

    `example` is a tensor, or a tuple or dict of them. It gives the shapes, and calibrates any layer that
    training has not. Axis 0 stays dynamic, and so does a sequence's length where the model allows it;
    `dynamic_axes` lists the axes of any input, by name, for which that is not right.
    """
    if isinstance(model, _SelfDescribing):
        module, own_example, output_names = model.for_export()
        frozen = _finalize(module, own_example if example is None else example, dynamic_axes or {})
        frozen.kind, frozen.schema = model.export_kind, model.schema
        frozen.example, frozen.output_names = own_example, output_names
        return frozen
    if not isinstance(model, nn.Module) or not any(named_sites(model)):
        raise TernedgeError(
            f"this {type(model).__name__} has no ternary layer to finalize: call ternarize first"
        )
    return _finalize(model, example, dynamic_axes or {})


def _finalize(model: nn.Module, example: Any, dynamic_axes: DynamicAxes) -> FinalizedModel:
    inputs = checked_example(example)
    names = inputs.names(model)
    if unknown := dynamic_axes.keys() - set(names):
        raise TernedgeError(
            f"dynamic_axes names {', '.join(sorted(unknown))}; the inputs are {', '.join(names)}"
        )
    wanted = [
        list(dynamic_axes.get(name, _usual_axes(model, x)))
        for name, x in zip(names, inputs.tensors, strict=True)
    ]
    with torch.inference_mode(False), torch.random.fork_rng([]):
        inputs = inputs.map(torch.clone)
        trained = _working_copy(model)
        expected = _calibrate(trained, inputs)
        captured = capture(trained, _traceable(inputs, wanted), tuple(expected), wanted)
        with torch.no_grad():
            lowered = lower(captured)
    if any(0 in axes for axes in wanted[:1]) and not any(captured.axes):
        raise TernedgeError(
            f"the forward of {type(model).__name__} works for only one size of axis 0 of {names[0]}: take the "
            f"batch size from x.shape, or fix it with dynamic_axes={{{names[0]!r}: []}}"
        )
    specs = tuple(
        _spec(name, x, axes, lowered.index_limits.get(position))
        for position, (name, x, axes) in enumerate(zip(names, inputs.tensors, captured.axes, strict=True))
    )
    floats = float_records(trained, lowered.float_tensors)
    frozen = FinalizedModel(lowered.module, specs, captured.output_names, floats, captured.batched).eval()
    first = live_answers(frozen, [x.numpy() for x in inputs.tensors])[0]
    same = decisions(first) == decisions(next(iter(expected.values())))
    frozen.agreement = float(same.mean()) if same.size else None
    return frozen


def _traceable(example: Arguments, axes: Sequence[Sequence[int]]) -> Arguments:
    """A tracer takes an axis of size 1 as fixed, so a single row is doubled."""
    tensors = [
        torch.cat([x, x]) if 0 in dynamic and len(x) == 1 else x.contiguous()
        for x, dynamic in zip(example.tensors, axes, strict=True)
    ]
    return Arguments(tuple(tensors), example.keywords)


def _usual_axes(model: nn.Module, x: torch.Tensor) -> list[int]:
    if not x.is_floating_point():
        return list(range(x.ndim))  # token ids and masks
    attends = any(isinstance(module, nn.MultiheadAttention) for module in model.modules())
    convolves = any(isinstance(module, nn.modules.conv._ConvNd) for module in model.modules())
    sequence = (x.ndim == 3 and not convolves) or (x.ndim == 2 and attends)
    return [0, 1] if sequence else [0] if x.ndim else []


def _working_copy(model: nn.Module) -> nn.Module:
    try:
        return copy.deepcopy(model).cpu().float().eval()
    except Exception as error:  # a model's attributes may refuse in any way
        raise TernedgeError(
            f"cannot copy the {type(model).__name__} to finalize it: {first_line(error)}. Delete attributes that "
            "hold open files or results of an earlier forward"
        ) from error


def _calibrate(model: nn.Module, example: Arguments) -> dict[str, np.ndarray]:
    """Run the example, observed by the sites that have seen nothing yet. Returns the model's outputs."""
    fresh = [site for _, site, _ in named_sites(model) if not site.calibrated]
    for site in fresh:
        site.train()
    with torch.set_grad_enabled(bool(fresh)):
        outputs = named_outputs(run_example(model.requires_grad_(bool(fresh)), example))
    model.eval().requires_grad_(False)
    if not all(output.isfinite().all() for output in outputs.values()):
        broken = [name for name, tensor in model.state_dict().items() if not tensor.isfinite().all()]
        raise TernedgeError(
            f"the model answers the example with NaN or infinity{f'; see {broken[0]}' if broken else ''}"
        )
    return {name: output.detach().numpy() for name, output in outputs.items()}


def _spec(name: str, x: torch.Tensor, axes: dict[int, Axis], limits: tuple[int, int] | None) -> TensorSpec:
    shape = tuple(axes[index].name if index in axes else size for index, size in enumerate(x.shape))
    axis_limits = {axis.name: axis.limits for axis in axes.values() if axis.limits}
    return TensorSpec(name, x.numpy().dtype.name, shape, limits, axis_limits)  # type: ignore[arg-type]

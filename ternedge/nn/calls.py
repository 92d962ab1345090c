"""Calling a user's model: its inputs and outputs as flat, named tensors."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree

from ternedge.errors import TernedgeError, first_line


@dataclass(frozen=True)
class Arguments:
    """Tensors for `forward`, passed by position, or by name if there are `keywords`."""

    tensors: tuple[Tensor, ...]
    keywords: tuple[str, ...] = ()

    @classmethod
    def of(cls, inputs: Any) -> "Arguments":
        """From a tensor or an array, or a tuple or a mapping of them."""
        if isinstance(inputs, Mapping):
            return cls(tuple(map(as_tensor, inputs.values())), tuple(inputs))
        return cls(tuple(map(as_tensor, inputs if isinstance(inputs, tuple | list) else [inputs])))

    def map(self, function: Any) -> "Arguments":
        return Arguments(tuple(map(function, self.tensors)), self.keywords)

    def apply(self, model: Any) -> Any:
        if self.keywords:
            return model(**dict(zip(self.keywords, self.tensors, strict=True)))
        return model(*self.tensors)

    def names(self, model: nn.Module) -> tuple[str, ...]:
        parameters = inspect.signature(model.forward).parameters.values()
        named = [
            item.name
            for item in parameters
            if item.kind in (item.POSITIONAL_ONLY, item.POSITIONAL_OR_KEYWORD)
        ]
        count = len(self.tensors)
        return self.keywords or tuple(
            (named + [f"input_{index}" for index in range(len(named), count)])[:count]
        )


def as_tensor(value: Any) -> Tensor:
    """A tensor as it is, or an array as one. Float64, numpy's default, becomes float32."""
    if not isinstance(value, Tensor | np.ndarray):
        raise TernedgeError(f"expected a tensor or an array, not a {type(value).__name__}")
    try:
        tensor = (
            value
            if isinstance(value, Tensor)
            else torch.from_numpy(np.require(value, requirements=["C", "W"]))
        )
    except TypeError as error:
        raise TernedgeError(f"expected numbers, not an array of {value.dtype}") from error
    return tensor.float() if tensor.dtype == torch.float64 else tensor


def checked_example(example: Any) -> Arguments:
    if example is None:
        raise TernedgeError("an example input is needed, to give the shapes")
    inputs = Arguments.of(example).map(
        lambda x: x.detach().to("cpu", torch.float32 if x.is_floating_point() else None)
    )
    if not inputs.tensors or not all(x.numel() for x in inputs.tensors):
        raise TernedgeError("the example is empty")
    if not all(x.isfinite().all() for x in inputs.tensors):
        raise TernedgeError("the example holds NaN or infinity")
    return inputs


def run_example(model: nn.Module, example: Arguments) -> Any:
    """On copies, as a `forward` may write to its inputs."""
    try:
        return example.map(torch.clone).apply(model)
    except TernedgeError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise failure(model, error, "run the example through", "Check its shape and dtype") from error


def named_outputs(result: Any) -> dict[str, Tensor]:
    """The tensors in what `forward` returned, named after their keys or fields where they have any."""
    found = [
        (path, leaf) for path, leaf in _pytree.tree_flatten_with_path(result)[0] if isinstance(leaf, Tensor)
    ]
    if not found:
        raise TernedgeError(
            f"the model must return tensors, alone or in tuples or dicts, not a {type(result).__name__}"
        )
    outputs = {}
    for path, tensor in found:
        parts = [str(getattr(key, "key", getattr(key, "name", getattr(key, "idx", "")))) for key in path]
        outputs["_".join(parts if parts and not parts[0].isdigit() else ["output", *parts])] = tensor
    return outputs


def failure(model: nn.Module, error: BaseException, action: str, advice: str = "") -> TernedgeError:
    """An error that names the innermost of the model's modules that was running when `error` was raised."""
    names = {id(module): name for name, module in model.named_modules()}
    place, trace = type(model).__name__, error.__traceback__
    while trace is not None:
        module = trace.tb_frame.f_locals.get("self")
        if names.get(id(module)) and not hasattr(module, "marker"):
            place = f"{names[id(module)]} ({type(module).__name__})"
        trace = trace.tb_next
    return TernedgeError(f"cannot {action} {place}: {first_line(error)[:300].rstrip('.')}. {advice}".rstrip())

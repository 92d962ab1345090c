"""A user's own torch module: made by their factory, and given weights from a file that cannot run code."""

import copy
import inspect
import pickle
import pkgutil
import re
import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from ternedge.cli.columns import listed
from ternedge.errors import TernedgeError, first_line
from ternedge.nn.conversion import ternarize
from ternedge.nn.layers import named_sites
from ternedge.training import checkpoints

_SITE_BUFFER = re.compile(r"site\.\w+$")
_OPTIMIZER_STATE = re.compile(r"optimizer\.\d+\.step")  # which only a checkpoint has


@dataclass(frozen=True)
class Conversion:
    """The arguments of `ternarize`."""

    activations: str = "int8"
    skip: tuple[str, ...] = ()
    eight_bit: tuple[str, ...] = ()

    def apply(self, model: nn.Module) -> nn.Module:
        return ternarize(model, self.activations, self.skip, self.eight_bit)


@dataclass(frozen=True)
class OwnModel:
    """A ternary model, and its float original unless its weights were trained as ternary ones."""

    ternary: nn.Module
    original: nn.Module | None

    @property
    def input_names(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.ternary.forward).parameters)


def build_model(factory: str, weights: Path | None, conversion: Conversion) -> OwnModel:
    """Call the factory, load the weights, and convert the model unless the factory has."""
    model = _call(factory)
    state = None if weights is None else _read_weights(weights)
    if any(named_sites(model)):
        if conversion != Conversion():
            raise TernedgeError(
                f"{factory} is ternary already, so leave out --activations, --skip and --eight-bit"
            )
    elif state is not None and any(map(_SITE_BUFFER.search, state.keys() - model.state_dict().keys())):
        conversion.apply(model)
    if state is not None:
        _load(model, state, f"the weights in {weights} do not fit {factory}")
    if any(named_sites(model)):
        return OwnModel(model, None)
    return OwnModel(conversion.apply(copy.deepcopy(model)), model)


def _call(factory: str) -> nn.Module:
    if ":" not in factory:
        raise TernedgeError(f"--model must name a factory as package.module:factory, not {factory!r}")
    module, _, name = factory.partition(":")
    sys.path.insert(0, str(Path.cwd()))  # as `python -m` does
    try:
        model = pkgutil.resolve_name(f"{module.removesuffix('.py').replace('/', '.')}:{name}")()
    except Exception as error:  # the user's own code may raise anything
        raise TernedgeError(
            f"cannot make the model {factory}: {type(error).__name__}: {first_line(error)}"
        ) from error
    if not isinstance(model, nn.Module):
        raise TernedgeError(f"{factory} must return a torch module, not a {type(model).__name__}")
    return model


def _read_weights(path: Path) -> dict[str, Tensor]:
    with path.open("rb") as file:
        is_safetensors = file.read(9).endswith(b"{")
    try:
        if is_safetensors:
            tensors = safetensors.torch.load_file(path)
            return checkpoints.read_weights(path) if any(map(_OPTIMIZER_STATE.match, tensors)) else tensors
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except TernedgeError:
        raise
    except pickle.UnpicklingError as error:
        raise TernedgeError(
            f"{path} is damaged, or holds Python objects that could run code; save model.state_dict() instead"
        ) from error
    except Exception as error:  # torch's readers share no narrower base
        raise TernedgeError(f"cannot read the weights in {path}: {first_line(error)[:200]}") from error
    if isinstance(stored, Mapping):
        nested = (stored.get(key) for key in ("state_dict", "model_state_dict", "model"))
        stored = next((item for item in nested if isinstance(item, Mapping)), stored)
    if not isinstance(stored, Mapping) or not all(isinstance(name, str) for name in stored):
        raise TernedgeError(f"{path} must hold a state dict, not a {type(stored).__name__}")
    return dict(stored)


def _load(model: nn.Module, state: dict[str, Tensor], misfit: str) -> None:
    try:
        missing, surplus = model.load_state_dict(state, strict=False)
    except RuntimeError as error:
        raise TernedgeError(f"{misfit}: {str(error).splitlines()[1].strip()}") from error
    # safetensors keeps one name of tied weights.
    own = model.state_dict(keep_vars=True)
    loaded = {id(own[name]) for name in state if name in own}
    if missing := [name for name in missing if id(own[name]) not in loaded]:
        advice = "; pass the --skip that they were trained with" * bool(_SITE_BUFFER.search(missing[0]))
        raise TernedgeError(f"{misfit}: they lack {listed(missing, 3)}{advice}")
    if surplus:
        raise TernedgeError(f"{misfit}: it has no {listed(surplus, 3)}")

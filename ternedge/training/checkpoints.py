"""The state of a run at the end of an epoch, in one safetensors file. Reading it executes nothing."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import msgspec
import safetensors.torch
import torch
from torch import Tensor, nn

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike, replacing
from ternedge.training.reports import EpochReport

CHECKPOINT_VERSION = 1
_VERSION_KEY, _RUN_KEY, _DIGEST_KEY = "ternedge.checkpoint", "ternedge.run", "ternedge.digest"


@dataclass(frozen=True)
class _Run:
    settings: dict[str, str]
    history: list[EpochReport]


def save_checkpoint(
    path: PathLike,
    model: nn.Module,
    optimizer: torch.optim.Optimizer,
    settings: dict[str, str],
    history: list[EpochReport],
) -> None:
    tensors = {f"model.{name}": tensor for name, tensor in _weights(model).items()}
    for index, state in optimizer.state_dict()["state"].items():
        tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in state.items()}
    # Copies, as safetensors refuses tied weights.
    tensors = {
        name: x.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, x in tensors.items()
    }
    run = msgspec.json.encode(_Run(settings, history)).decode()
    metadata = {_VERSION_KEY: str(CHECKPOINT_VERSION), _RUN_KEY: run, _DIGEST_KEY: _digest(tensors, run)}
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(tensors, metadata))


def resume_checkpoint(
    path: PathLike, model: nn.Module, optimizer: torch.optim.Optimizer, settings: dict[str, str]
) -> list[EpochReport]:
    """Restore the model and the optimiser, and return the epochs done. A refused file changes neither."""
    if not Path(path).exists():
        if not Path(path).parent.is_dir():  # said now, and not after the first epoch
            raise TernedgeError(f"cannot write {path}: its folder does not exist")
        return []
    tensors, run = _read(path)
    restart = "to start afresh, delete it or name another file"
    for name, value in settings.items():
        if run.settings.get(name) != value:
            raise TernedgeError(
                f"{path} is from a run whose {name} was {run.settings.get(name)}, not {value}; {restart}"
            )
    weights = _model_part(tensors)
    stored, wanted = ({name: x.shape for name, x in group.items()} for group in (weights, _weights(model)))
    if stored != wanted:
        name = min(name for name, _ in stored.items() ^ wanted.items())
        raise TernedgeError(f"{path} is from another model: {name} differs; {restart}")
    state: dict[int, dict[str, Tensor]] = {}
    members = ((p, group) for group in optimizer.param_groups for p in group["params"])
    for index, (parameter, group) in enumerate(members):
        moments = ("exp_avg",) if group.get("muon") else ("exp_avg", "exp_avg_sq")
        shapes = {"step": (), **dict.fromkeys(moments, parameter.shape)}
        found = {name: tensors[key] for name in shapes if (key := f"optimizer.{index}.{name}") in tensors}
        if found and {name: x.shape for name, x in found.items()} != shapes:
            raise TernedgeError(f"{path} is from a run that trained other parameters; {restart}")
        # The fused step walks a parameter and its moments in memory order, so they must share a layout.
        state[index] = found | {
            name: torch.empty_like(parameter).copy_(found[name]) for name in moments if found
        }
    model.load_state_dict(weights, strict=False)
    optimizer.load_state_dict(
        {**optimizer.state_dict(), "state": {i: found for i, found in state.items() if found}}
    )
    return run.history


def read_weights(path: PathLike) -> dict[str, Tensor]:
    """The model's state dict in a checkpoint."""
    return _model_part(_read(path)[0])


def _model_part(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix("model."): x for name, x in tensors.items() if name.startswith("model.")}


def _read(path: PathLike) -> tuple[dict[str, Tensor], _Run]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if _VERSION_KEY not in metadata:
                raise TernedgeError(f"{path} is not a ternedge checkpoint")
            if metadata[_VERSION_KEY] != str(CHECKPOINT_VERSION):
                raise TernedgeError(f"{path} is a checkpoint in a newer format: upgrade ternedge")
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        run = metadata.get(_RUN_KEY, "")
        if metadata.get(_DIGEST_KEY) != _digest(tensors, run):
            raise TernedgeError(f"the checkpoint {path} is damaged: it does not match its digest")
        return tensors, msgspec.json.decode(run, type=_Run)
    except (OSError, RuntimeError, safetensors.SafetensorError, msgspec.MsgspecError) as error:
        raise TernedgeError(
            f"{path} is damaged or is not a ternedge checkpoint: {first_line(error)}"
        ) from error


def _weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: value for name, value in model.state_dict().items() if isinstance(value, Tensor)}


def _digest(tensors: dict[str, Tensor], run: str) -> str:
    digest = hashlib.sha256(run.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor.dtype} {list(tensor.shape)}".encode())
        digest.update(tensor.reshape(-1).view(torch.uint8).numpy().data)
    return digest.hexdigest()

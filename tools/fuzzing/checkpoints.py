"""Resumes training from damaged checkpoints. Each must be refused, or end where an unbroken run does."""

import json
from contextlib import suppress
from pathlib import Path
from random import Random

import safetensors.torch
import torch
from torch import nn

import ternedge as te
from ternedge.training import checkpoints
from tools.fuzzing.isolation import ACCEPTED, attempt_each
from tools.fuzzing.mutations import EDGE_FLOATS, damage_bytes, damage_json


class CheckpointTarget:
    name = "checkpoint"

    def __init__(self, folder: Path) -> None:
        torch.set_num_threads(1)  # a forked process cannot use its parent's workers
        path = folder / "first-epoch.safetensors"
        self._unbroken = _train(None)
        with suppress(KeyboardInterrupt):
            _train(path, stop=True)
        self._content = path.read_bytes()

    def mutate(self, random: Random) -> tuple[bytes, bool]:
        """A mutant, and whether its digest was made to match."""
        end = 8 + int.from_bytes(self._content[:8], "little")
        header, chance = json.loads(self._content[8:end]), random.random()
        if chance < 0.25:
            return damage_bytes(self._content, random), False
        if chance < 0.5:
            text = json.dumps(damage_json(header, random)).encode()
            return len(text).to_bytes(8, "little") + text + self._content[end:], False
        tensors, metadata = safetensors.torch.load(self._content), header["__metadata__"]
        run = metadata[checkpoints._RUN_KEY]
        if chance < 0.75:
            run = json.dumps(damage_json(json.loads(run), random))
        else:
            tensors |= _damage_tensor(tensors, random)
        metadata |= {checkpoints._RUN_KEY: run, checkpoints._DIGEST_KEY: checkpoints._digest(tensors, run)}
        return safetensors.torch.save(tensors, metadata), True

    def examine(self, path: Path, resealed: bool) -> dict[str, str]:
        def resume() -> str:
            weights = _train(path)
            same = all(torch.equal(weights[name], tensor) for name, tensor in self._unbroken.items())
            return ACCEPTED if same or resealed else "resumed to other weights"

        return attempt_each({"fit": resume})


def _damage_tensor(tensors: dict[str, torch.Tensor], random: Random) -> dict[str, torch.Tensor]:
    name = random.choice(sorted(tensors))
    tensor = tensors.pop(name)
    retyped = tensor.to(random.choice((torch.bool, torch.int8, torch.float16, torch.float64)))
    changed = (tensor[None], tensor.flatten()[:1], retyped, tensor + random.choice(EDGE_FLOATS))
    return random.choice([{}, {f"{name}x": tensor}, *({name: other.clone()} for other in changed)])


def _train(checkpoint: Path | None, stop: bool = False) -> dict[str, torch.Tensor]:
    """Two epochs of one step. With `stop`, it is interrupted once the checkpoint exists."""

    def loss(output: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        if stop and checkpoint.exists():
            raise KeyboardInterrupt
        return nn.functional.cross_entropy(output, y)

    torch.manual_seed(0)
    model = te.ternarize(nn.Sequential(nn.Linear(6, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Linear(8, 3)))
    data = torch.randn(16, 6), torch.arange(16) % 3
    report = te.fit(model, data, epochs=2, loss=loss, checkpoint=checkpoint, device="cpu", progress=False)
    str(report)
    return {name: value for name, value in model.state_dict().items() if isinstance(value, torch.Tensor)}

"""Which device trains, and this process's place among those that torchrun started."""

import atexit
import os
from dataclasses import dataclass

import torch
from torch import distributed, nn

from ternedge.errors import TernedgeError, first_line
from ternedge.training.batches import Batch


@dataclass(frozen=True)
class Process:
    device: torch.device
    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: str | torch.device | None) -> "Process":
        """By default, this process's GPU if there is one."""
        device = device or (f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if torch.cuda.is_available() else "cpu")
        try:
            chosen = torch.empty(0, device=device).device
        except (RuntimeError, AssertionError) as error:
            raise TernedgeError(f"cannot train on {device}: {first_line(error)}") from error
        if not distributed.is_available():
            return cls(chosen)
        if distributed.is_torchelastic_launched() and not distributed.is_initialized():
            distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
            atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
        if not distributed.is_initialized():
            return cls(chosen)
        return cls(chosen, distributed.get_rank(), distributed.get_world_size())

    def wrap(self, model: nn.Module) -> nn.Module:
        if self.count == 1:
            return model
        return nn.parallel.DistributedDataParallel(model, find_unused_parameters=True)

    def share(self, batch: Batch) -> tuple[Batch, float]:
        """This process's rows, and the weight that makes the processes' mean gradient the whole batch's."""
        if self.count == 1 or len(batch) < 2 * self.count:
            return batch, 1.0
        part = batch.map(lambda tensor: tensor.tensor_split(self.count)[self.rank])
        return part, len(part) * self.count / len(batch)

    def mean(self, value: torch.Tensor) -> float:
        if self.count > 1:
            value = value.clone()
            distributed.all_reduce(value)
        return float(value) / self.count

    def agree_on_buffers(self, model: nn.Module) -> None:
        """Ranges and BatchNorm statistics are each process's own until the first one's replace them."""
        for buffer in model.buffers() if self.count > 1 else ():
            distributed.broadcast(buffer, 0)

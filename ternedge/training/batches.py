"""Tensors or a DataLoader as one kind of stream: seeded batches of inputs and optional targets."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader, DistributedSampler

from ternedge.errors import TernedgeError
from ternedge.nn.calls import Arguments, as_tensor


@dataclass(frozen=True)
class Batch:
    inputs: Arguments
    target: Tensor | None

    @classmethod
    def of(cls, item: Any) -> "Batch":
        """From `(x, y)`, `(x1, x2, ..., y)`, `(x,)`, `x`, or a mapping that may have "labels"."""
        inputs: Any
        if isinstance(item, Mapping):
            inputs, target = (
                {key: value for key, value in item.items() if key != "labels"},
                item.get("labels"),
            )
        elif isinstance(item, tuple | list) and len(item) > 1:
            inputs, target = item[0] if len(item) == 2 else item[:-1], item[-1]
        else:
            inputs, target = item[0] if isinstance(item, tuple | list) and item else item, None
        return cls(Arguments.of(inputs), None if target is None else as_tensor(target))

    def __len__(self) -> int:
        return len(self.inputs.tensors[0])

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.inputs.tensors if self.target is None else (*self.inputs.tensors, self.target)

    def map(self, function: Any) -> "Batch":
        return Batch(self.inputs.map(function), None if self.target is None else function(self.target))

    def rows(self, indices: Tensor) -> "Batch":
        return self.map(lambda tensor: tensor.index_select(0, indices.to(tensor.device)))


class Batches:
    """Order comes from torch's global generator, which the caller seeds for each epoch."""

    def __init__(self, data: Any, batch_size: int, role: str = "training") -> None:
        self._loader, self._whole = None, None
        if isinstance(data, DataLoader):
            try:
                self._loader, self._count = data, len(data)
            except TypeError as error:
                raise TernedgeError("the DataLoader needs a length, to plan the learning rate") from error
        else:
            self._whole = _checked(Batch.of(data), role)
            self._count = -(-len(self._whole) // batch_size)
        if not self._count:
            raise TernedgeError(f"the {role} data is empty")

    def __len__(self) -> int:
        return self._count

    @property
    def sharded(self) -> bool:
        """Whether each process already gets rows of its own."""
        return self._loader is not None and isinstance(self._loader.sampler, DistributedSampler)

    def epoch(self, number: int) -> Iterator[Batch]:
        if self._whole is not None:
            # Batches of near-equal size: a last one of a single row would break BatchNorm.
            yield from map(self._whole.rows, torch.randperm(len(self._whole)).tensor_split(self._count))
            return
        assert self._loader is not None
        if isinstance(self._loader.sampler, DistributedSampler):
            self._loader.sampler.set_epoch(number)
        for owner in (self._loader, self._loader.sampler):
            if (generator := getattr(owner, "generator", None)) is not None:
                generator.manual_seed(torch.initial_seed())
        yield from map(Batch.of, self._loader)

    def fingerprint(self) -> str:
        """Tells whether a checkpoint came from the same data. Of a DataLoader, only the length is known."""
        checksum = 0
        for tensor in self._whole.tensors if self._whole is not None else ():
            checksum = zlib.crc32(tensor.detach().cpu().contiguous().view(torch.uint8).numpy().data, checksum)
        return f"{self._count} batches, checksum {checksum:08x}"


def _checked(whole: Batch, role: str) -> Batch:
    lengths = [len(tensor) if tensor.ndim else 0 for tensor in whole.tensors]
    if len(set(lengths)) != 1 or not whole.inputs.tensors:
        raise TernedgeError(f"the {role} inputs and targets must have the same number of rows, not {lengths}")
    for tensor in whole.tensors:
        if tensor.is_floating_point() and not tensor.sum().isfinite() and not tensor.isfinite().all():
            row = int((~tensor.isfinite()).nonzero()[0, 0])
            part = "targets" if tensor is whole.target else "inputs"
            raise TernedgeError(f"the {role} {part} hold NaN or infinity in row {row}")
    return whole

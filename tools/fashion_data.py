"""Fashion-MNIST (Xiao et al., 2017) from a folder of its four gzipped IDX files."""

import gzip
from pathlib import Path

import numpy as np
import torch


def read_split(folder: Path, split: str, shape: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor]:
    """`split` is "train" or "t10k". Pixels are divided by 255, and each image takes `shape`."""

    def read(name: str, header: int) -> torch.Tensor:
        content = gzip.decompress((folder / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.tensor(np.frombuffer(content, np.uint8, offset=header))

    return read("images-idx3", 16).reshape(-1, *shape) / 255, read("labels-idx1", 8).long()

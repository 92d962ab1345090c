"""The models of the parity matrix, each with inputs and the answers that every platform must give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import nn

import ternedge as te
from ternedge.format.manifest import Manifest
from ternedge.graph.reading import read_model
from ternedge.parity.interpreter import Interpreter
from ternedge.runtime.calls import synthetic_calls
from tools import architectures
from tools.cache import REPOSITORY

Arrays = list[np.ndarray]


@dataclass(frozen=True)
class Case:
    name: str
    path: Path
    manifest: Manifest
    inputs: Arrays
    expected: Arrays


def make_cases(folder: Path, rows: int, quick: bool) -> Iterator[Case]:
    for path in sorted(REPOSITORY.glob("models/*.onnx")):
        yield _stored_case(path, rows)
    torch.manual_seed(0)
    images = torch.randn(rows, 3, 16, 16)
    tokens = torch.randint(1, 100, (rows, 12)) * (torch.arange(12) < torch.randint(1, 13, (rows, 1)))
    networks: dict[str, Callable[[], tuple[nn.Module, torch.Tensor]]] = {
        "residual CNN": lambda: (te.ternarize(architectures.residual_cnn()), images),
        "transformer": lambda: (
            te.ternarize(architectures.small_transformer(), activations="dynamic"),
            tokens,
        ),
        "lane edges": _lane_edges,
        "saturation": _saturation,
    }
    if not quick:
        networks["ternary CNN"] = lambda: (
            te.ternarize(architectures.residual_cnn(), activations="ternary", eight_bit=["stem.0", "head"]),
            images,
        )
    for name, build in networks.items():
        model, x = build()
        with torch.no_grad():
            model.train()(x)
        frozen, path = te.finalize(model.eval(), x), folder / f"{name}.onnx"
        te.export(frozen, x[:2], path)
        yield Case(name, path, read_model(path).manifest, [x.numpy()], frozen.answers(x.numpy()))


def _stored_case(path: Path, rows: int) -> Case:
    """With no torch module, the numpy reference answers. `verify` ties that to torch's stored answers."""
    file = read_model(path)
    inputs = list(synthetic_calls(file.manifest, rows)[0])
    feed = {spec.name: x for spec, x in zip(file.manifest.inputs, inputs, strict=True)}
    return Case(path.name, path, file.manifest, inputs, Interpreter(file).outputs(feed))


def _with_weights(weights: torch.Tensor) -> nn.Module:
    layer = nn.Linear(weights.shape[1], len(weights), bias=False)
    layer.weight.data = weights
    return te.ternarize(nn.Sequential(layer))


def _lane_edges() -> tuple[nn.Module, torch.Tensor]:
    """One weight a row, where vector lanes and bytes begin and end: a wrong layout moves it."""
    return _with_weights(torch.eye(256)[[0, 31, 32, 63, 64, 127, 128, 255]]), torch.eye(256)


def _saturation() -> tuple[nn.Module, torch.Tensor]:
    """The largest sums of both signs, which overflow any 16-bit accumulator."""
    signs = torch.tensor([1.0, -1.0]).repeat_interleave(8)
    return _with_weights(signs[:, None].repeat(1, 4096)), torch.ones(16, 4096)

"""Each workload's files, cached: the stock ones by onnxruntime's version, ours by the exporter's source."""

import hashlib
import json
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import onnxruntime

import ternedge as te
from tools.benchmarks.workloads import Workload
from tools.cache import CACHE, REPOSITORY, build_once, is_built

FOLDER = CACHE / "benchmark"
_STOCK_RECIPE = 2  # raise it when the twins are made differently


@dataclass(frozen=True)
class Stock:
    """`products` counts the multiplications by a weight for each value of the first input."""

    files: dict[str, Path]
    weights: int
    products: float


def stock_files(workload: Workload) -> Stock:
    """The float32 model as torch exports it, and onnxruntime's quantized forms of that."""
    folder = FOLDER / workload.file_stem / "stock"
    build_once(folder, (onnxruntime.__version__, _STOCK_RECIPE), lambda _: _build_stock(workload, folder))
    facts = json.loads((folder / "facts.json").read_text())
    return Stock(**facts | {"files": {name: folder / file for name, file in facts["files"].items()}})


def our_path(workload: Workload, mode: str) -> Path:
    return FOLDER / workload.file_stem / mode / "model.onnx"


def export_ours(workload: Workload, mode: str, keep: bool) -> None:
    """With `keep`, a file that an earlier state of the exporter wrote will do."""
    path = our_path(workload, mode)
    folder = path.parent
    if not (keep and path.exists()) and not is_built(folder, _exporter_digest()):
        print(f"exporting {workload.name}, {mode}", file=sys.stderr)
        model = _warmed_up(te.ternarize(workload.build(), activations=mode), workload)
        build_once(folder, _exporter_digest(), lambda _: te.export(model, _tensors(workload, 2), path))


@cache
def _exporter_digest() -> str:
    sources = sorted(
        path for name in ("format", "graph", "nn") for path in REPOSITORY.glob(f"ternedge/{name}/**/*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _tensors(workload: Workload, batch: int) -> tuple[Any, ...]:
    import torch

    return tuple(map(torch.from_numpy, workload.sample(batch, seed=0)))


def _warmed_up(model: Any, workload: Workload) -> Any:
    """Let BatchNorm and the quantizers see data, so that activations spread as in a trained model."""
    import torch

    for module in model.modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
            module.momentum = 1.0
    with torch.no_grad():
        model.train()(*_tensors(workload, 64 if workload.width else 4))
    return model.eval()


def _build_stock(workload: Workload, folder: Path) -> None:
    import torch

    from ternedge.runtime.twins import make_twins
    from tools.architectures import export_float

    print(f"quantizing {workload.name} with onnxruntime", file=sys.stderr)
    model, example = _warmed_up(workload.build(), workload), _tensors(workload, 2)
    export_float(
        model, example, folder / "float32.onnx", dynamic_axes=2 if workload.inputs == "tokens" else 1
    )
    twins = make_twins(folder / "float32.onnx", [workload.sample(2, seed) for seed in range(4)], folder)
    if faults := {name: why for name, why in twins.skipped.items() if "most of the weights" not in why}:
        sys.exit(f"a baseline of {workload.name} is not sound: {faults}")

    layers = [m for m in model.modules() if isinstance(m, torch.nn.Linear | torch.nn.modules.conv._ConvNd)]
    products: list[int] = []
    for layer in layers:
        layer.register_forward_hook(
            lambda m, _, result: products.append(result.numel() * m.weight[0].numel())
        )
    with torch.no_grad():
        model(*example)
    facts = {
        "files": {name: path.name for name, path in twins.files.items()},
        "weights": sum(layer.weight.numel() for layer in layers),
        "products": sum(products) / example[0].numel(),
    }
    (folder / "facts.json").write_text(json.dumps(facts))

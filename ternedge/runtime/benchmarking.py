"""`benchmark`: time a file on this device, beside the same network in onnxruntime's own formats."""

import dataclasses
import math
import tempfile
from collections.abc import Sequence
from pathlib import Path

import onnx

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike
from ternedge.format.envelope import VERSION_KEY
from ternedge.graph.reading import ModelFile, read_model
from ternedge.runtime.bench_report import BODIES, OURS, BenchReport, Entry, LayerKernel
from ternedge.runtime.calls import batched_inputs, given_calls, synthetic_calls
from ternedge.runtime.float_twin import make_float_twin
from ternedge.runtime.footprint import measure_footprint
from ternedge.runtime.library import instruction_set, kernel_name
from ternedge.runtime.runners import Loader, load_runner
from ternedge.runtime.session import open_session
from ternedge.runtime.timing import Arrays, race
from ternedge.runtime.twins import FLOAT, Twins, make_twins

_MAX_TWIN_WEIGHTS = 2**29 - 2**24  # as float32, what one ONNX file holds


def benchmark(
    path: PathLike,
    inputs: Arrays | None = None,
    *,
    batch: int = 1,
    threads: int = 1,
    against: Sequence[PathLike] = (),
    seconds: float = 0.5,
    twins: bool = True,
    footprints: bool = True,
) -> BenchReport:
    """Run each entry for about `seconds`, in turns, on `batch` rows a call.

    The rows come from `inputs`, one array per input, or else are synthetic. `against` adds other ONNX files
    with the same inputs. `footprints` measures load time and memory, which takes a new process per entry.
    """
    if batch < 1 or not 0 < seconds < math.inf:
        raise TernedgeError(f"batch and seconds must be positive, not {batch} and {seconds}")
    file = read_model(path)
    manifest = file.manifest
    calls = synthetic_calls(manifest, batch) if inputs is None else given_calls(manifest, inputs, batch)
    kernels = instruction_set() if file.layers else None
    sources: dict[str, tuple[Path, Loader]] = {OURS: (Path(path), "kernels")}
    if kernels:
        sources[BODIES] = (Path(path), "bodies")
    sources |= {f"against {other}": (Path(other), _loader_for(other)) for other in against}
    with tempfile.TemporaryDirectory(prefix="ternedge-") as folder:
        stock = _stock_twins(file, calls, Path(folder)) if twins else Twins({}, {})
        sources |= {name: (twin, "stock") for name, twin in stock.files.items()}
        entries = _measure(
            sources, calls, batch if any(batched_inputs(manifest)) else 1, threads, seconds, footprints
        )
    quantized = [entry for entry in entries if entry.name in stock.files.keys() - {FLOAT}]
    best = min(quantized, key=lambda entry: entry.median_seconds, default=None)
    return BenchReport(
        {spec.name: array.shape for spec, array in zip(manifest.inputs, calls[0], strict=True)},
        threads,
        kernels,
        entries,
        best.name if best else None,
        best.time_ratio if best else None,
        tuple(
            LayerKernel(name, layer.operator.name, kernel_name(layer.operator.name) or "its function body")
            for name, layer in file.layers.items()
        ),
        stock.skipped,
    )


def _measure(
    sources: dict[str, tuple[Path, Loader]],
    calls: list[Arrays],
    rows: int,
    threads: int,
    seconds: float,
    footprints: bool,
) -> tuple[Entry, ...]:
    runners = {name: load_runner(path, loader, threads) for name, (path, loader) in sources.items()}
    for name, runner in runners.items():
        try:
            runner(*calls[0])
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise TernedgeError(f"{sources[name][0]} cannot run these inputs: {first_line(error)}") from error
    latencies = race(runners, calls, seconds)
    del runners, runner  # a small device needs their memory for the processes below
    entries = []
    for name, (path, loader) in sources.items():
        median, p99, count = dataclasses.astuple(latencies[name])
        cost = dataclasses.asdict(measure_footprint(path, loader, threads, calls[0])) if footprints else {}
        ratio = median / latencies[OURS].median
        entries.append(Entry(name, path.stat().st_size, median, p99, count, rows / median, ratio, **cost))
    return tuple(entries)


def _loader_for(path: PathLike) -> Loader:
    """A file of ours gets our kernels, and has to be intact."""
    if not Path(path).is_file():
        raise TernedgeError(f"cannot read {path}: there is no such file")
    try:
        metadata = open_session(str(path)).get_modelmeta().custom_metadata_map
    except TernedgeError as error:
        raise TernedgeError(f"{path}: {error}") from error
    return "kernels" if VERSION_KEY in metadata else "stock"


def _stock_twins(file: ModelFile, calls: list[Arrays], folder: Path) -> Twins:
    if not file.layers:
        return Twins({}, {"the twins": "the file holds only standard operators"})
    if sum(math.prod(record.shape) for record in file.manifest.layers) > _MAX_TWIN_WEIGHTS:
        return Twins({}, {"the twins": "the float32 model would be larger than 2 GB"})
    source = folder / "float32.onnx"
    onnx.save(make_float_twin(file), source)
    try:
        load_runner(source, "stock", 1)(*calls[0])
    except Exception as error:  # as where the graph takes or returns codes themselves
        return Twins({}, {"the twins": f"this graph has no float32 form: {first_line(error)}"})
    return make_twins(source, calls[:4], folder)

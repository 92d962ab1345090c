"""The ways in which a file can be run."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import onnxruntime as ort

from ternedge.graph.reading import ModelFile
from ternedge.parity.interpreter import Feed, Interpreter
from ternedge.parity.recording import Arrays, as_arrays
from ternedge.runtime.library import find_library, instruction_set
from ternedge.runtime.session import Session, open_session
from ternedge.rust_compat import TernaryMLP

OPTIMISATION_LEVELS = {
    "no": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "full": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}
_Start = Callable[[Any], ort.InferenceSession]


@dataclass(frozen=True)
class Engine:
    """`prepare` loads the model and returns its runner. `start` opens any model as this engine would.

    The `deployed` engines are the two that `load` gives.
    """

    name: str
    prepare: Callable[[], Callable[[Feed], Arrays]]
    start: _Start | None = None
    deployed: bool = False


def engines_for(file: ModelFile, path: str, mlp: TernaryMLP | None) -> Iterator[Engine]:
    """The plainest first."""

    def on_onnxruntime(name: str, start: _Start, deployed: bool) -> Engine:
        def prepare() -> Callable[[Feed], Arrays]:
            session = Session(start(path), file.manifest, kernels=False)
            return lambda feed: as_arrays(session.run(**feed))

        return Engine(name, prepare, start, deployed)

    if file.layers:
        name = "Rust semantics" if file.manifest.kind == "ternary_mlp" else "numpy reference"
        yield Engine(name, lambda: Interpreter(file, mlp).outputs)
    for name, level in OPTIMISATION_LEVELS.items():
        yield on_onnxruntime(
            f"onnxruntime, {name} optimisation", partial(open_session, level=level), name == "full"
        )
    if file.layers and instruction_set():
        name = f"ternedge kernels ({instruction_set()})"
        yield on_onnxruntime(name, partial(open_session, library=find_library()), deployed=True)


def absent_engines(file: ModelFile) -> tuple[str, ...]:
    if not file.layers:
        return ("the numpy reference and our kernels, as the file holds only standard operators",)
    return () if instruction_set() else ("our kernels, as none serve this platform and CPU",)

"""The three ways to run a file, each as a function of its inputs in order."""

from pathlib import Path
from typing import Literal

from ternedge.runtime.session import load, open_session
from ternedge.runtime.timing import Runner

Loader = Literal["kernels", "bodies", "stock"]


def load_runner(path: Path, loader: Loader, threads: int) -> Runner:
    """Ours are `load(...).run`, with and without the library. Stock is `InferenceSession.run`."""
    if loader != "stock":
        return load(path, threads, kernels=loader == "kernels").run
    session = open_session(str(path), threads)
    run, outputs = session.run, [output.name for output in session.get_outputs()]
    names = [source.name for source in session.get_inputs()]
    if len(names) == 1:  # building the dict by zip would be charged to the model
        return lambda array: run(outputs, {names[0]: array})
    return lambda *arrays: run(outputs, dict(zip(names, arrays, strict=True)))

"""Loading a file and running it."""

import os
from typing import Any

import numpy as np
import onnxruntime as ort

from ternedge.errors import TernedgeError, first_line
from ternedge.files import PathLike
from ternedge.format.envelope import DIGEST_KEY, read_envelope, require_intact
from ternedge.format.manifest import Manifest
from ternedge.runtime.inputs import bind, surely_finite
from ternedge.runtime.library import find_library
from ternedge.runtime.row_calls import RUN_OPTIONS, RowCall, bindable_shape

_FATAL_ONLY = 4  # what onnxruntime would log, it also raises
_FLOAT32 = np.dtype(np.float32)


def open_session(
    model: str | bytes,
    threads: int = 1,
    library: str | None = None,
    level: ort.GraphOptimizationLevel = ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
) -> ort.InferenceSession:
    """A quiet onnxruntime session on the CPU, for any ONNX path or bytes."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.graph_optimization_level = level
    options.log_severity_level = _FATAL_ONLY
    options.add_session_config_entry("session.load_model_format", "ONNX")
    try:
        if library:
            options.register_custom_ops_library(library)
        return ort.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise TernedgeError(f"onnxruntime cannot load the model: {first_line(error)}") from error


class Session:
    """A loaded model. Several threads may call `run` at once. `kernels` says whether our library is in use."""

    def __init__(self, session: ort.InferenceSession, manifest: Manifest, kernels: bool) -> None:
        self.manifest = manifest
        self.kernels = kernels
        self._session = session
        # InferenceSession.run spends a microsecond or two repeating our checks before it calls this.
        self._run = session._sess.run
        self._outputs = [spec.name for spec in manifest.outputs]
        self._row_shape, self._row_call = bindable_shape(manifest), RowCall()
        self._name = manifest.inputs[0].name
        self._checked_shape: tuple[int, ...] | None = None

    def run(self, /, *arrays: Any, **named: Any) -> Any:
        """Arrays in, by position or by name; an array out, or a tuple for several outputs."""
        # Small models answer in microseconds, so the usual calls are recognised in as few steps as can be.
        x: Any = arrays[0] if len(arrays) == 1 and not named else None
        shape = x.shape if type(x) is np.ndarray and x.dtype is _FLOAT32 else False
        try:
            if shape == self._row_shape:
                answer = (self._row_call.run or self._row_call.bind(self._session, self.manifest))(x)
                if answer is not None:
                    return answer
            if shape == self._checked_shape and surely_finite(x):
                feed = {self._name: x}
            else:
                feed = bind(self.manifest.inputs, arrays, named)
                if shape and feed[self._name].dtype is _FLOAT32:
                    self._checked_shape = x.shape
            outputs = self._run(self._outputs, feed, RUN_OPTIONS)
        except TernedgeError:
            raise
        except Exception as error:
            raise TernedgeError(f"the model failed on this input: {first_line(error)}") from error
        return outputs[0] if len(outputs) == 1 else tuple(outputs)


def load(path: PathLike, threads: int = 1, kernels: bool = True) -> Session:
    """Open an exported model. `kernels=False` runs the function bodies, as stock onnxruntime would."""
    if not isinstance(threads, int) or not 1 <= threads <= 1024:
        raise TernedgeError(f"threads must be a whole number from 1 to 1024, not {threads!r}")
    envelope = read_envelope(path)
    require_intact(envelope, path)
    manifest, digest = envelope.manifest, envelope.digest
    # Given bytes, onnxruntime would keep them for the session's life. It reads the path instead.
    del envelope
    library = find_library() if kernels else None
    session = open_session(os.fspath(path), threads, library)
    if session.get_modelmeta().custom_metadata_map.get(DIGEST_KEY) != digest:
        raise TernedgeError(f"{path} was replaced while it was being loaded")
    return Session(session, manifest, library is not None)

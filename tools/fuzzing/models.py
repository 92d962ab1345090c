"""Gives damaged model files to `load`, `summary`, `verify`, and bare onnxruntime with our library."""

import math
from contextlib import suppress
from pathlib import Path
from random import Random

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ternedge.errors import TernedgeError
from ternedge.format.probes import probe_inputs
from ternedge.graph.reading import read_model
from ternedge.graph.summaries import summarise_file
from ternedge.graph.writing import seal
from ternedge.parity.verification import verify
from ternedge.runtime.library import find_library
from ternedge.runtime.session import load, open_session
from tools.fuzzing.isolation import ACCEPTED, REFUSED, attempt_each
from tools.fuzzing.model_mutations import MUTATIONS
from tools.fuzzing.mutations import damage_bytes

NOT_OURS = "onnxruntime alone dies too"


class ModelTarget:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._content, self._file = path.read_bytes(), read_model(path)
        manifest = self._file.manifest
        self._inputs = probe_inputs(manifest.self_check, manifest.inputs)

    def mutate(self, random: Random) -> tuple[bytes, bool]:
        """A mutant, and whether it was sealed anew so as to get past the digest."""
        resealed = random.random() < 0.7
        if random.random() < 0.25:
            content = damage_bytes(self._content, random)
            with suppress(DecodeError, ValueError):
                return (seal(onnx.load_from_string(content)), True) if resealed else (content, False)
            return content, False
        model = onnx.load_from_string(self._content)
        random.choice(MUTATIONS)(model, random)
        return seal(model) if resealed else model.SerializeToString(), resealed

    def examine(self, path: Path, resealed: bool) -> dict[str, str]:
        outcomes = attempt_each(
            {
                "load": lambda: self._load(path),
                "inspect": lambda: self._inspect(path),
                "verify": lambda: self._verify(path, resealed),
                "onnxruntime with our library": lambda: self._run_bare(path, find_library()),
            }
        )
        deaths = [name for name, outcome in outcomes.items() if outcome.startswith(("crash", "hang"))]
        # The digest shields the first three from anything but a file that was sealed on purpose.
        excusable = [
            name for name in deaths if name != "inspect" and (resealed or name.startswith("onnxruntime"))
        ]
        if excusable and attempt_each({"": lambda: self._run_bare(path, None)})[""] not in (
            ACCEPTED,
            REFUSED,
        ):
            outcomes |= dict.fromkeys(excusable, NOT_OURS)
        return outcomes

    def _load(self, path: Path) -> None:
        load(path).run(*self._inputs)

    def _inspect(self, path: Path) -> None:
        str(summarise_file(path))

    def _verify(self, path: Path, resealed: bool) -> str:
        verdict = verify(path)
        str(verdict)
        if not verdict.ok:
            return REFUSED
        mutant = read_model(path)
        if not resealed and mutant.proto.graph != self._file.proto.graph:
            return "passed a changed graph"
        before, after = (
            [
                (layer.attributes, [x.tobytes() for x in layer.tensors.values()])
                for layer in file.layers.values()
            ]
            for file in (self._file, mutant)
        )
        return ACCEPTED if before == after else "passed a changed weight, scale or bias"

    def _run_bare(self, path: Path, library: str | None) -> None:
        """The inputs take whatever shape the damaged file asks for, so that they reach the kernels."""
        session = open_session(str(path), library=library)
        try:
            feed = {}
            for wanted, probe in zip(session.get_inputs(), self._inputs, strict=False):
                shape = [size if isinstance(size, int) else 3 for size in wanted.shape]
                feed[wanted.name] = np.resize(probe, shape) if 0 <= math.prod(shape) < 2**22 else probe
            session.run(None, feed)
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise TernedgeError(str(error)) from error

"""Running a whole file in numpy: our reference for our nodes, and ONNX's for the standard ones."""

from typing import Any

import numpy as np
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from ternedge.errors import TernedgeError, first_line
from ternedge.format.operators import DOMAIN, DOMAIN_VERSION, OPSET
from ternedge.graph.reading import ModelFile
from ternedge.parity.reference import apply_layer
from ternedge.rust_compat import TernaryMLP

Feed = dict[str, np.ndarray]


class Interpreter:
    """For a TernaryMLP's file, the outputs are the Rust's: from `mlp`, or else from the file's own trits."""

    def __init__(self, file: ModelFile, mlp: TernaryMLP | None = None) -> None:
        self._file, self._mlp = file, mlp

        def run_layer(node: OpRun, *inputs: np.ndarray, **_: Any) -> tuple[np.ndarray]:
            layer = file.layers[node.onnx_node.name]
            return (apply_layer(layer, *inputs[: len(layer.operator.operands)]),)

        names = {layer.operator.name for layer in file.layers.values()}
        members = {"op_domain": DOMAIN, "op_schema": None, "_run": run_layer}
        self._operators = [type(name, (OpRun,), members) for name in names]
        self._evaluator: ReferenceEvaluator | None = None

    def values(self, feed: Feed) -> Feed:
        """Every value in the graph, by name."""
        try:
            self._evaluator = self._evaluator or ReferenceEvaluator(
                self._file.proto.graph, opsets={"": OPSET, DOMAIN: DOMAIN_VERSION}, new_ops=self._operators
            )
            with np.errstate(all="ignore"):
                return self._evaluator.run(None, feed, intermediate=True)  # type: ignore[return-value]
        except Exception as error:  # ONNX's reference operators raise whatever numpy does
            raise TernedgeError(f"the numpy reference cannot run the model: {first_line(error)}") from error

    def outputs(self, feed: Feed) -> list[np.ndarray]:
        values = self.values(feed)
        if self._file.manifest.kind == "ternary_mlp":
            limits = (
                values[node.input[1]] for node in self._file.proto.graph.node if node.op_type == "Greater"
            )
            return self._rust_outputs(next(iter(feed.values())), next(limits, None))
        return [np.asarray(values[spec.name]) for spec in self._file.manifest.outputs]

    def _rust_outputs(self, x: np.ndarray, threshold: Any) -> list[np.ndarray]:
        matrices = [layer.weights().T for layer in self._file.layers.values() if "weights" in layer.tensors]
        if len(matrices) != 2:
            raise TernedgeError(f"a TernaryMLP has two layers, and this file has {len(matrices)}")
        mlp = self._mlp or TernaryMLP(*matrices)
        return [mlp.forward(x, threshold)[0].astype(np.int8), mlp.sums(x, threshold).astype(np.int32)]

"""The module that `finalize` returns."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, fx, nn

from ternedge.format.manifest import LayerRecord, TensorSpec
from ternedge.format.schema import Schema
from ternedge.nn.integer import IntegerLayer
from ternedge.runtime.inputs import bind


class FinalizedModel(nn.Module):
    """Computes exactly what the exported file does. It returns a tensor, or a tuple for several outputs.

    `agreement` is the share of the example's decisions that are the trained model's too, or None for a model
    that decides nothing.
    """

    def __init__(
        self,
        program: fx.GraphModule,
        inputs: tuple[TensorSpec, ...],
        output_names: tuple[str, ...],
        float_layers: tuple[LayerRecord, ...],
        batched: bool,
    ) -> None:
        super().__init__()
        self.program, self.inputs, self.output_names = program, inputs, output_names
        self.float_layers, self.batched = float_layers, batched
        self.agreement: float | None = None
        # What export uses unless told otherwise. Only a model that brings its own, synthetic, example has one.
        self.kind, self.schema = "network", Schema()
        self.example: Any = None

    @torch.no_grad()
    def forward(self, *tensors: Tensor, **named: Tensor) -> Any:
        outputs = self.program(*tensors, *(named[spec.name] for spec in self.inputs[len(tensors) :]))
        return outputs[0] if len(outputs) == 1 else outputs

    def integer_layers(self) -> list[IntegerLayer]:
        return [module for module in self.program.children() if isinstance(module, IntegerLayer)]

    def answers(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """Arrays in and arrays out, with the checks that a loaded file makes."""
        device = next((buffer.device for buffer in self.buffers()), None)
        tensors = [torch.tensor(array, device=device) for array in bind(self.inputs, inputs, {}).values()]
        return [output.cpu().numpy() for output in self.program(*tensors)]

    def layer_outputs(self, *inputs: np.ndarray) -> dict[str, np.ndarray]:
        outputs: dict[str, np.ndarray] = {}

        def keep(layer: IntegerLayer, _: Any, output: Tensor) -> None:
            outputs[layer.name] = output.cpu().numpy()

        with ExitStack() as hooks:
            for layer in self.integer_layers():
                hooks.enter_context(layer.register_forward_hook(keep))
            self.answers(*inputs)
        return outputs

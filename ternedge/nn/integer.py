"""Our operators in torch: the arithmetic that a finalized model runs and that every file is held to."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ternedge.format.layer import Layer
from ternedge.format.operators import (
    DOMAIN,
    DOMAIN_VERSION,
    EXP2_SCALES,
    EXP2_TERMS,
    LEAST_EXPONENT,
    LOG2_E,
    PORT_DTYPE,
    SMALLEST_ROW_PEAK,
    TOP_CODE,
    WINDOW,
)
from ternedge.format.packing import pack

PLACEHOLDER = "Layer"  # the ONNX node that stands in for a layer until export fills it in
_IMAGES_AT_ONCE = 32


class IntegerLayer(nn.Module):
    """One node of the file. Its tensors are buffers, with the weights unpacked."""

    weights: Tensor
    multiplier: Tensor
    bias: Tensor
    centre: Tensor
    gain: Tensor
    table: Tensor

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.name, self.operator, self.attributes = layer.name, layer.operator, layer.attributes
        for name, tensor in layer.tensors.items():
            self.register_buffer(name, torch.tensor(layer.weights() if name == "weights" else tensor))

    def layer(self) -> Layer:
        tensors = {name: buffer.cpu().numpy() for name, buffer in self.named_buffers()}
        if "weights" in tensors and self.operator.packed:
            tensors["weights"] = pack(tensors["weights"])
        return Layer(self.name, self.operator, self.attributes, tensors)

    def extra_repr(self) -> str:
        return f"{self.name}: {self.operator.name}"

    def forward(self, *operands: Tensor) -> Tensor:
        if torch.onnx.is_in_onnx_export():
            return torch.onnx.ops.symbolic(
                f"{DOMAIN}::{PLACEHOLDER}",
                operands,
                {"name": self.name},
                dtype=getattr(torch, PORT_DTYPE[self.operator.result]),
                shape=self._result_shape(list(operands[0].shape)),
                version=DOMAIN_VERSION,
            )
        with torch.autocast(operands[0].device.type, enabled=False):
            return getattr(self, f"_{self.operator.kind.lower()}")(*operands)

    def _result_shape(self, shape: list[Any]) -> list[Any]:
        kind = self.operator.kind
        if kind in ("Conv", "MaxPool"):
            kernel, strides, dilations, pads = (self.attributes[name] for name in WINDOW)
            for axis in (0, 1):
                reach = dilations[axis] * (kernel[axis] - 1) + 1
                shape[1 + axis] = (shape[1 + axis] + pads[axis] + pads[2 + axis] - reach) // strides[axis] + 1
        if kind in ("Conv", "Linear"):
            shape[-1] = len(self.weights)
        if kind == "Embedding":
            shape.append(self.attributes["fan_in"])
        return [1 if axis in self.attributes.get("axes", ()) else size for axis, size in enumerate(shape)]

    def _quantize(self, x: Tensor, port: str = "") -> Tensor:
        # Dividing by a tensor, as a GPU multiplies by the reciprocal of a Python number.
        scaled = x / x.new_tensor(self.attributes["input_scale"])
        return _codes(scaled, self.attributes["input_zero"], port or self.operator.result)

    def _final_step(self, sums: Tensor) -> Tensor:
        if self.operator.result == "f32":
            return (sums.float() + self.bias) * self.multiplier
        scaled = (sums.int() + self.bias).float() * self.multiplier
        return _codes(scaled, self.attributes["output_zero"], self.operator.result)

    def _dot(self, centred: Tensor) -> Tensor:
        """Float32 holds every integer below 2**24, so there the order of the sum cannot matter."""
        largest = 255 * self.weights.shape[1] * (1 if self.operator.packed else 127)
        dtype = torch.float32 if largest < 2**24 else torch.float64
        return functional.linear(centred.to(dtype), self.weights.to(dtype)).int()

    def _linear(self, x: Tensor) -> Tensor:
        if self.operator.source == "dyn":
            step = x.abs().amax(-1, keepdim=True).clamp(min=SMALLEST_ROW_PEAK) / x.new_tensor(127.0)
            return self._final_step(self._dot((x / step).round()).float() * step)
        if self.operator.source == "std":
            x = (x - self.centre) * self.gain
        codes = x if self.operator.source in TOP_CODE else self._quantize(x, "u8")
        return self._final_step(self._dot(codes.float() - self.attributes["input_zero"]))

    def _padded(self, image: Tensor) -> Tensor:
        top, left, bottom, right = self.attributes["pads"]
        return functional.pad(image.permute(0, 3, 1, 2), (left, right, top, bottom))

    def _conv(self, x: Tensor) -> Tensor:
        kernel, strides, dilations, _ = (self.attributes[name] for name in WINDOW)
        # Float64, because a float32 convolution may take a Winograd path, which is not exact.
        filters = self.weights.double().unflatten(1, (*kernel, -1)).permute(0, 3, 1, 2)
        results = []
        for images in x.split(_IMAGES_AT_ONCE):
            centred = self._padded(images.double() - self.attributes["input_zero"])
            sums = functional.conv2d(centred, filters, None, strides, 0, dilations, self.attributes["group"])
            results.append(self._final_step(sums.permute(0, 2, 3, 1).int()))
        return torch.cat(results)

    def _embedding(self, x: Tensor) -> Tensor:
        return functional.embedding(x, self.weights).float() * self.multiplier[x][..., None]

    def _lookup(self, x: Tensor) -> Tensor:
        return self.table[x.int()]

    def _add(self, a: Tensor, b: Tensor) -> Tensor:
        given = self.attributes
        total = (a.float() - given["a_zero"]) * given["a_scale"]
        total += (b.float() - given["b_zero"]) * given["b_scale"]
        return _codes(total, given["output_zero"], "u8")

    def _maxpool(self, x: Tensor) -> Tensor:
        kernel, strides, dilations, _ = (self.attributes[name] for name in WINDOW)
        return (
            functional.max_pool2d(self._padded(x.float()), kernel, strides, 0, dilations)
            .permute(0, 2, 3, 1)
            .byte()
        )

    def _mean(self, x: Tensor) -> Tensor:
        axes = self.attributes["axes"]
        sums = (x.long() - self.attributes["input_zero"]).sum(axes, keepdim=True).float()
        return (
            sums / sums.new_tensor([x.shape[axis] for axis in axes]).prod() * self.attributes["input_scale"]
        )

    def _softmax(self, x: Tensor) -> Tensor:
        power = ((x - x.amax(-1, keepdim=True)) * LOG2_E).clamp(min=LEAST_EXPONENT)
        whole, series = power.round(), torch.zeros_like(x)
        for term in EXP2_TERMS:
            series = (power - whole) * series + term
        scaled = series * x.new_tensor(EXP2_SCALES)[whole.long() - LEAST_EXPONENT]
        return scaled / scaled.long().sum(-1, keepdim=True).float()


def _codes(values: Tensor, zero: int, port: str) -> Tensor:
    return values.round_().add_(zero).clamp_(0, TOP_CODE[port]).byte()

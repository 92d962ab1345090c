"""One node of our domain as plain data, and the rules that it must keep."""

import hashlib
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ternedge.errors import TernedgeError
from ternedge.format import limits
from ternedge.format.operators import (
    FLOAT_ATTRIBUTES,
    INPUT_VECTORS,
    LIST_ATTRIBUTES,
    TOP_CODE,
    WINDOW,
    Operator,
)
from ternedge.format.packing import LARGEST_BYTE, packed_width, unpack


@dataclass(frozen=True, eq=False)
class Layer:
    """An operator with its attributes and constant tensors. Making one checks it."""

    name: str
    operator: Operator
    attributes: dict[str, Any] = field(default_factory=dict)
    tensors: dict[str, np.ndarray] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._check_attributes()
        dtypes = {name: tensor.dtype.name for name, tensor in self.tensors.items()}
        self._require(dtypes == self.operator.tensors, f"its tensors must be {self.operator.tensors}")
        if "weights" in self.tensors:
            self._check_weights()
        if "table" in self.tensors:
            self._require(self.tensors["table"].shape == (256,), "its table must have 256 entries")

    def weights(self) -> np.ndarray:
        """The weights as int8 `[outputs, fan_in]`."""
        stored = self.tensors["weights"]
        return unpack(stored, self.attributes["fan_in"]) if self.operator.packed else stored

    def digest(self) -> str:
        """A short fingerprint of the attributes and tensors, which tells in a damaged file which layer was hit."""
        content = b"".join(self.tensors[name].tobytes() for name in self.operator.tensors)
        content += b"".join(np.float32(self.attributes[name]).tobytes() for name in self.operator.attributes)
        return hashlib.sha256(content).hexdigest()[:8]

    def _require(self, holds: object, rule: str) -> None:
        if not holds:
            raise TernedgeError(f"layer {self.name!r} ({self.operator.name}) is not valid: {rule}")

    def _check_attributes(self) -> None:
        names = self.operator.attributes
        self._require(set(self.attributes) == set(names), f"its attributes must be {', '.join(names)}")
        for name, value in self.attributes.items():
            if name in FLOAT_ATTRIBUTES:
                self._require(isinstance(value, float) and 0 <= value < math.inf, f"{name} is {value}")
            elif name in LIST_ATTRIBUTES:
                fits = isinstance(value, list | tuple) and len(value) == (LIST_ATTRIBUTES[name] or len(value))
                self._require(fits and all(isinstance(item, int) for item in value), f"{name} is {value}")
            else:
                self._require(isinstance(value, int), f"{name} must be an integer")
            if name in WINDOW:
                least = 0 if name == "pads" else 1
                self._require(
                    least <= min(value) and max(value) <= limits.MAX_WINDOW,
                    f"{name} must lie between {least} and {limits.MAX_WINDOW}",
                )
            if name.endswith("_zero"):
                port = self.operator.result if name == "output_zero" else self.operator.source
                self._require(0 <= value <= TOP_CODE.get(port, 255), f"{name} is not a code")
        self._require(self.attributes.get("input_scale", 1) > 0, "input_scale is 0")

    def _check_weights(self) -> None:
        operator, weights, fan_in = self.operator, self.tensors["weights"], self.attributes["fan_in"]
        narrow = operator.kind == "Conv" or not operator.packed
        most = limits.MAX_NARROW_FAN_IN if narrow else limits.MAX_FAN_IN
        self._require(1 <= fan_in <= most, f"it has {fan_in:,} weights per output and the limit is {most:,}")
        width = packed_width(fan_in) if operator.packed else fan_in
        self._require(weights.shape[1:] == (width,), f"its weights must have {width} bytes a row")
        outputs = len(weights)
        self._require(1 <= outputs <= limits.MAX_OUTPUTS, f"it must have 1 to {limits.MAX_OUTPUTS:,} outputs")
        largest = LARGEST_BYTE if operator.packed else 127
        self._require(-largest <= weights.min() and weights.max() <= largest, "a weight byte is out of range")
        for name in self.tensors.keys() - {"weights"}:
            vector = self.tensors[name]
            length, side = (fan_in, "input") if name in INPUT_VECTORS else (outputs, "output")
            self._require(vector.shape == (length,), f"{name} must have one value per {side}")
            self._require(np.isfinite(vector).all(), f"{name} holds NaN or infinity")
            if vector.dtype == np.int32:
                self._require(np.abs(vector.astype(np.int64)).max() <= limits.MAX_BIAS, "a bias is too large")
        if operator.kind == "Conv":
            group = self.attributes["group"]
            self._require(group >= 1 and outputs % group == 0, "group must divide its outputs")
            taps = math.prod(self.attributes["kernel_shape"])
            self._require(fan_in % taps == 0, "kernel_shape must divide fan_in")

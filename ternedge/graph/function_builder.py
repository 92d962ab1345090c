"""Writes a model-local ONNX function as straight-line Python: `body.Add(a, b)` appends a node."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from onnx import AttributeProto, FunctionProto, NodeProto, helper, numpy_helper

from ternedge.format.operators import DOMAIN, DOMAIN_VERSION, FLOAT_ATTRIBUTES, LIST_ATTRIBUTES, OPSET

OPSET_IMPORTS = (helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, DOMAIN_VERSION))


class Forwarded(str):
    """An attribute value that stands for the calling node's attribute of this name."""


def attribute_type(name: str) -> AttributeProto.AttributeType:
    if name in FLOAT_ATTRIBUTES:
        return AttributeProto.FLOAT
    return AttributeProto.INTS if name in LIST_ATTRIBUTES else AttributeProto.INT


class Body:
    """Values are names. An input that is not a name becomes a Constant; Python ints are int64."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []

    def __getattr__(self, op_type: str) -> Callable[..., str]:
        return lambda *inputs, **attributes: self._append(op_type, inputs, attributes)

    def attribute(self, name: str) -> str:
        """The calling node's attribute as a tensor."""
        slot = AttributeProto.AttributeType.Name(attribute_type(name)).lower()
        return self.Constant(**{f"value_{slot}": Forwarded(name)})

    def cast(self, value: str, dtype: str) -> str:
        return self.Cast(value, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def finish(self, name: str, inputs: Sequence[str], attributes: Sequence[str] = ()) -> FunctionProto:
        """The function whose result is the last node's."""
        result = self.nodes[-1].output
        return helper.make_function(DOMAIN, name, inputs, result, self.nodes, OPSET_IMPORTS, attributes)

    def _append(self, op_type: str, inputs: Sequence[Any], attributes: dict[str, Any]) -> str:
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        node = helper.make_node(
            op_type, names, [f"v{len(self.nodes)}"], domain=attributes.pop("domain", None)
        )
        for key, value in attributes.items():
            if isinstance(value, Forwarded):
                node.attribute.add(name=key, ref_attr_name=value, type=attribute_type(value))
            else:
                node.attribute.append(helper.make_attribute(key, value))
        self.nodes.append(node)
        return node.output[0]

    def _constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, int | list) else None)
        return self.Constant(value=numpy_helper.from_array(array))

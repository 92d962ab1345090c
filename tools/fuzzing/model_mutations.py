"""Seeded damage to the structure of a model file. Each function changes a ModelProto in place."""

import json
import math
from random import Random

import numpy as np
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from ternedge.format.envelope import MANIFEST_KEY, VERSION_KEY
from ternedge.format.operators import DOMAIN, OPERATORS
from tools.fuzzing.mutations import EDGE_FLOATS, damage_integer, damage_json


def _our_node(model: ModelProto, random: Random) -> NodeProto:
    return random.choice([node for node in model.graph.node if node.domain == DOMAIN] or model.graph.node)


def _stored_tensor(model: ModelProto, random: Random) -> TensorProto:
    ours = set(_our_node(model, random).input)
    return random.choice(
        [tensor for tensor in model.graph.initializer if tensor.name in ours] or model.graph.initializer
    )


def _damage_list(values: list[int], random: Random) -> None:
    at, chance = random.randrange(len(values) or 1), random.random()
    if chance < 0.15 or not values:
        values.append(1)
    elif chance < 0.3:
        del values[at]
    else:
        values[at] = damage_integer(values[at], random)


def value(model: ModelProto, random: Random) -> None:
    """One weight, scale or bias."""
    tensor = _stored_tensor(model, random)
    content = bytearray(tensor.raw_data or b"\0")
    content[random.randrange(len(content))] ^= 1 << random.randrange(8)
    tensor.raw_data = bytes(content)


def shape(model: ModelProto, random: Random) -> None:
    """Half the time the data follows, so that onnxruntime passes the tensor on to our kernel."""
    tensor = _stored_tensor(model, random)
    array = numpy_helper.to_array(tensor)
    _damage_list(tensor.dims, random)
    if random.random() < 0.5 and min(tensor.dims, default=0) >= 0 and math.prod(tensor.dims) < 2**22:
        tensor.raw_data = np.resize(array, math.prod(tensor.dims)).tobytes()


def dtype(model: ModelProto, random: Random) -> None:
    tensor = _stored_tensor(model, random)
    chance = random.random()
    if chance < 0.6:
        array = numpy_helper.to_array(tensor).astype(
            random.choice(("int8", "uint8", "int32", "int64", "float16", "float32"))
        )
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))
    elif chance < 0.8:
        tensor.data_type = random.randrange(30)
    else:
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="absent.bin")


def attribute(model: ModelProto, random: Random) -> None:
    node = _our_node(model, random)
    if not node.attribute:
        node.attribute.append(helper.make_attribute("fan_in", 1))
        return
    chosen, chance = random.choice(node.attribute), random.random()
    if chance < 0.1:
        node.attribute.remove(chosen)
    elif chance < 0.2:
        chosen.CopyFrom(helper.make_attribute(chosen.name, random.choice((1, 1.0, "text", [1, 1], [0.5]))))
    elif chosen.type == AttributeProto.INTS:
        _damage_list(chosen.ints, random)
    elif chosen.type == AttributeProto.FLOAT:
        chosen.f = random.choice(EDGE_FLOATS)
    else:
        chosen.i = damage_integer(chosen.i, random)


def wiring(model: ModelProto, random: Random) -> None:
    node, chance = _our_node(model, random), random.random()
    names = sorted({name for other in model.graph.node for name in (*other.input, *other.output)})
    if chance < 0.25:
        node.op_type = random.choice([*OPERATORS, "Unpack", "Unknown"])
    elif chance < 0.35:
        del node.input[-1:]
    elif chance < 0.45:
        random.choice((node.input, node.output)).append(random.choice((*names, "extra")))
    elif chance < 0.5:
        model.graph.node.remove(node)
    elif chance < 0.55:
        node.name = random.choice(("", _our_node(model, random).name))
    elif node.input:
        node.input[random.randrange(len(node.input))] = random.choice((*names, ""))


def interface(model: ModelProto, random: Random) -> None:
    tensor = random.choice([*model.graph.input, *model.graph.output]).type.tensor_type
    chance = random.random()
    if chance < 0.2:
        tensor.elem_type = random.randrange(12)
    elif chance < 0.4 or not tensor.shape.dim:
        tensor.shape.dim.add(dim_value=2)
    elif chance < 0.6:
        del tensor.shape.dim[-1]
    else:
        axis = random.choice(tensor.shape.dim)
        axis.dim_value = damage_integer(axis.dim_value, random)


def body(model: ModelProto, random: Random) -> None:
    if not model.functions:
        return
    function, chance = random.choice(model.functions), random.random()
    node = random.choice(function.node)
    if chance < 0.25:
        model.functions.remove(function)
    elif chance < 0.5:
        node.op_type, node.domain = function.name, DOMAIN  # it calls itself
    elif chance < 0.75:
        function.node.remove(node)
    else:
        node.op_type = random.choice(("Add", "Mul", "Sub", "Div", "Identity", "Expand"))


def version(model: ModelProto, random: Random) -> None:
    chance = random.random()
    if chance < 0.3:
        model.ir_version = damage_integer(model.ir_version, random)
    elif chance < 0.7:
        opset = random.choice(model.opset_import)
        opset.version = damage_integer(opset.version, random)
    else:
        entry = next(entry for entry in model.metadata_props if entry.key == VERSION_KEY)
        entry.value = random.choice(("0", "2", "1.0", "", "\N{SNOWMAN}" * 99))


def metadata(model: ModelProto, random: Random) -> None:
    entry = next(entry for entry in model.metadata_props if entry.key == MANIFEST_KEY)
    entry.value = json.dumps(damage_json(json.loads(entry.value), random))


MUTATIONS = (
    value,
    value,
    shape,
    shape,
    dtype,
    attribute,
    attribute,
    wiring,
    interface,
    body,
    version,
    metadata,
    metadata,
)

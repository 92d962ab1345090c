"""What a kernel keeps from load to unload, read from its node under the rules of `format.layer`."""

import math

from ternedge.format import limits
from ternedge.format.operators import (
    FLOAT_ATTRIBUTES,
    INPUT_VECTORS,
    LIST_ATTRIBUTES,
    TOP_CODE,
    WINDOW,
    Operator,
)
from ternedge.format.packing import LARGEST_BYTE, TRITS_PER_BYTE
from ternedge.kernels.builder.arithmetic import (
    across,
    between,
    ceil_div,
    lanewise,
    magnitude,
    round_up,
    select,
)
from ternedge.kernels.builder.flow import call, routine, span, text, when
from ternedge.kernels.builder.memory import CACHE_LINE, aligned, allocate, load_first
from ternedge.kernels.builder.values import (
    BYTES,
    F32,
    I8,
    I32,
    I64,
    Field,
    Operand,
    PointerTo,
    Record,
    Value,
    Variable,
    stack,
    typed,
    vector,
)
from ternedge.kernels.host import STATUS, Tensor, api, attempt, constant_tensor, fetch, require

_LARGEST_FLOAT_BITS = 0x7F7FFFFF
_HUGE_PAGE, _MADV_HUGEPAGE = 2**21, 14


class Plan(Record):
    """One node. Nothing here changes after loading, so any number of calls may share it."""

    fan_in, group, outputs = Field(I64), Field(I64), Field(I64)
    kernel_shape, strides, dilations, pads = Field(I64, 2), Field(I64, 2), Field(I64, 2), Field(I64, 4)
    input_zero, output_zero, a_zero, b_zero = Field(I64), Field(I64), Field(I64), Field(I64)
    input_scale, a_scale, b_scale = Field(F32), Field(F32), Field(F32)

    # onnxruntime's own initializers, which outlive the kernel.
    weights, table = Field(BYTES), Field(BYTES)
    multiplier, bias = Field(PointerTo(F32)), Field(BYTES)
    centre, gain = Field(PointerTo(F32)), Field(PointerTo(F32))

    steps, tiles, tile_words, per_group = (Field(I64) for _ in range(4))  # `tiles` are those of one group
    memory = Field(BYTES)  # the one allocation, which the next three point into
    repacked = Field(BYTES)
    # For each output, what turns a product's total into `sum + int_bias`.
    offsets, shortcut_offsets = Field(PointerTo(I32)), Field(PointerTo(I32))

    # The stages chosen at load.
    work, fill, finish = Field(BYTES), Field(BYTES), Field(BYTES)
    line_slack = Field(I64)  # how far `fill` may write past a line, beyond rounding it up to a cache line

    @property
    def row_bytes(self) -> Value:
        return ceil_div(self.fan_in, TRITS_PER_BYTE)

    @property
    def taps(self) -> Value:
        return self.kernel_shape[0] * self.kernel_shape[1]

    def tile(self, index: Value) -> Value:
        return self.repacked.view(I32) + index * self.tile_words

    def reserve(self, repacked_bytes: Value) -> None:
        """Zeroed room for `repacked`, and for the offsets, with a vector's length to spare after each."""
        weight_bytes, offset_count = round_up(repacked_bytes, CACHE_LINE), round_up(self.outputs, 16) + 64
        boundary = select(weight_bytes >= _HUGE_PAGE, _HUGE_PAGE, CACHE_LINE)
        self.memory = allocate(I8, boundary + weight_bytes + 2 * 4 * offset_count)
        require(self.memory != 0, "there is no memory for its weights")
        self.repacked = aligned(self.memory, boundary)
        self.offsets = self.repacked + weight_bytes
        self.shortcut_offsets = self.offsets + offset_count
        with when(weight_bytes >= _HUGE_PAGE):  # whole pages only, so that none is resident for nothing
            call("madvise", I32, self.repacked, weight_bytes & -_HUGE_PAGE, typed(_MADV_HUGEPAGE, I32))


def read_node(plan: Plan, info: Value, operator: Operator) -> None:
    plan.group = 1
    for name in operator.attributes:
        _read_attribute(plan, info, operator, name)
    tensors = {
        name: constant_tensor(info, index, name, dtype)
        for index, (name, dtype) in enumerate(operator.tensors.items(), len(operator.operands))
    }
    for name, tensor in tensors.items():
        setattr(plan, name, tensor.data)
    if "table" in tensors:
        require(_is_vector(tensors["table"], 256), "its table must have 256 entries")
    if "weights" in tensors:
        most = limits.MAX_NARROW_FAN_IN if operator.kind == "Conv" else limits.MAX_FAN_IN
        require(between(plan.fan_in, 1, most), f"fan_in must lie between 1 and {most:,}")
        attempt(_check_weights(plan, tensors.pop("weights")))
        for name, tensor in tensors.items():
            attempt(_check_vector(plan, tensor, name, operator.tensors[name]))
    if operator.kind == "Conv":
        require(plan.group >= 1, "group must be at least 1")
        require(plan.outputs % plan.group == 0, "group must divide its outputs")
        require(plan.fan_in % plan.taps == 0, "kernel_shape must divide fan_in")


def _read_attribute(plan: Plan, info: Value, operator: Operator, name: str) -> None:
    if name in WINDOW:
        attempt(_read_window(plan, info, name))
    elif name in FLOAT_ATTRIBUTES:
        value = fetch(F32, "KernelInfoGetAttribute_float", info, text(name))
        positive = value > 0 if name == "input_scale" else value >= 0
        require(positive & (value < math.inf), f"{name} is out of range")
        setattr(plan, name, value)
    else:
        value = fetch(I64, "KernelInfoGetAttribute_int64", info, text(name))
        if name.endswith("_zero"):
            port = operator.result if name == "output_zero" else operator.source
            require(between(value, 0, TOP_CODE.get(port, 255)), f"{name} is not a code")
        setattr(plan, name, value)


@routine(STATUS)
def _read_window(plan: Plan, info: Value, name: str) -> None:
    items, length, least = getattr(plan, name), LIST_ATTRIBUTES[name] or 0, 0 if name == "pads" else 1
    found = stack(I64)
    found[0] = length
    attempt(api("KernelInfoGetAttributeArray_int64", info, text(name), items, found))
    require(found[0] == length, f"{name} must have {length} values")
    for index in span(0, length):
        rule = f"{name} must lie between {least} and {limits.MAX_WINDOW}"
        require(between(items[index], least, limits.MAX_WINDOW), rule)


def _is_vector(tensor: Tensor, length: Operand) -> Value:
    return (tensor.rank == 1) & (tensor.count == length)


def _largest(values: Value, count: Value, is_float: bool = False) -> Value:
    """The largest magnitude among integers; among floats, its bits, which put NaN above infinity."""
    largest = Variable(0, vector(values.type.element, 32))
    for index in span(0, count, largest.lanes):
        some = load_first(values + index, largest.lanes, count - index)
        largest.set(lanewise("umax", largest, some & 0x7FFFFFFF if is_float else magnitude(some)))
    return across("umax", largest).to(I64)


@routine(STATUS)
def _check_weights(plan: Plan, weights: Tensor) -> None:
    require(weights.rank == 2, "its weights must be a matrix")
    require(weights.shape[1] == plan.row_bytes, "its weights must have ceil(fan_in / 5) bytes a row")
    plan.outputs = weights.shape[0]
    require(between(plan.outputs, 1, limits.MAX_OUTPUTS), f"it must have 1 to {limits.MAX_OUTPUTS:,} outputs")
    require(_largest(weights.data, weights.count) <= LARGEST_BYTE, "a weight byte is out of range")


@routine(STATUS)
def _check_vector(plan: Plan, tensor: Tensor, name: str, dtype: str) -> None:
    length, side = (plan.fan_in, "input") if name in INPUT_VECTORS else (plan.outputs, "output")
    require(_is_vector(tensor, length), f"{name} must have one value per {side}")
    largest = _largest(tensor.data.view(I32), tensor.count, dtype == "float32")
    if dtype == "float32":
        require(largest <= _LARGEST_FLOAT_BITS, f"{name} holds NaN or infinity")
    else:
        require(largest <= limits.MAX_BIAS, "a bias is too large")

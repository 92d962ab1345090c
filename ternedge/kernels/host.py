"""onnxruntime's C API as the library sees it: calls, failures and tensors."""

from llvmlite import ir

from ternedge.kernels.builder.flow import call, leave, routine, span, static, text, when
from ternedge.kernels.builder.values import (
    BYTES,
    I32,
    I64,
    VOID,
    Field,
    Operand,
    PointerTo,
    Record,
    Value,
    Variable,
    stack,
    typed,
)

API_VERSION = 17
STATUS = BYTES  # null on success
MAX_RANK = 64
ELEMENT_TYPES = {"float32": 1, "uint8": 2, "int8": 3, "int32": 6, "int64": 7}
_INVALID_ARGUMENT = 2

# Positions in the OrtApi table of onnxruntime_c_api.h, which only ever grows.
_POSITIONS = {
    "CreateStatus": 0,
    "GetErrorMessage": 2,
    "CreateCustomOpDomain": 26,
    "CustomOpDomain_Add": 27,
    "AddCustomOpDomain": 28,
    "GetTensorMutableData": 51,
    "GetTensorElementType": 60,
    "GetDimensionsCount": 61,
    "GetDimensions": 62,
    "GetTensorTypeAndShape": 65,
    "KernelInfoGetAttribute_float": 85,
    "KernelInfoGetAttribute_int64": 86,
    "KernelContext_GetInput": 90,
    "KernelContext_GetOutput": 91,
    "ReleaseStatus": 93,
    "ReleaseTensorTypeAndShapeInfo": 99,
    "ReleaseCustomOpDomain": 101,
    "KernelInfoGetAttributeArray_int64": 163,
    "KernelInfo_GetNodeName": 244,
    "KernelInfoGetConstantInput_tensor": 249,
    "KernelContext_ParallelFor": 274,
}


def api_cell() -> Value:
    """Where this module keeps the address of the OrtApi table."""
    return static("api", BYTES(None), PointerTo(BYTES))


def api(name: str, *arguments: Operand) -> Value:
    return call(api_cell()[0][_POSITIONS[name]], VOID if name.startswith("Release") else STATUS, *arguments)


def attempt(status: Value) -> None:
    """Hand a failure on to the caller."""
    with when(status != 0, likely=False):
        leave(status)


def fetch(kind: ir.Type, name: str, *arguments: Operand) -> Value:
    """Attempt a function of the API whose last parameter receives a `kind`."""
    answer = stack(kind)
    attempt(api(name, *arguments, answer))
    return answer[0]


@routine(STATUS)
def failure(message: Value) -> Value:
    return api("CreateStatus", typed(_INVALID_ARGUMENT, I32), message)


def require(holds: Value, rule: str) -> None:
    with when(~holds, likely=False):
        leave(failure(text(rule)))


class Tensor(Record):
    data = Field(BYTES)
    count = Field(I64)
    rank = Field(I64)
    shape = Field(I64, MAX_RANK + 1)  # an Embedding adds an axis


@routine(STATUS)
def _read_shape(info: Value, element_type: Value, tensor: Tensor) -> None:
    require(fetch(I32, "GetTensorElementType", info) == element_type, "a tensor has the wrong element type")
    tensor.rank = fetch(I64, "GetDimensionsCount", info)
    require(tensor.rank <= MAX_RANK, f"a tensor has more than {MAX_RANK} axes")
    attempt(api("GetDimensions", info, tensor.shape, tensor.rank))
    count = Variable(1)
    for axis in span(0, tensor.rank):
        count.set(count * tensor.shape[axis])
    tensor.count = count


@routine(STATUS)
def _read_tensor(value: Value, element_type: Value, tensor: Tensor) -> Value:
    require(value != 0, "an input is missing")
    tensor.data = fetch(BYTES, "GetTensorMutableData", value)
    info = fetch(BYTES, "GetTensorTypeAndShape", value)
    status = _read_shape(info, element_type, tensor)
    api("ReleaseTensorTypeAndShapeInfo", info)
    return status


def _tensor(value: Value, dtype: str) -> Tensor:
    tensor = Tensor.local()
    attempt(_read_tensor(value, typed(ELEMENT_TYPES[dtype], I32), tensor))
    return tensor


def input_tensor(context: Value, index: int, dtype: str) -> Tensor:
    return _tensor(fetch(BYTES, "KernelContext_GetInput", context, index), dtype)


def constant_tensor(info: Value, index: int, name: str, dtype: str) -> Tensor:
    is_constant = stack(I32)
    value = fetch(BYTES, "KernelInfoGetConstantInput_tensor", info, index, is_constant)
    require(is_constant[0] != 0, f"{name} must be an initializer")
    return _tensor(value, dtype)


def output_data(context: Value, like: Tensor) -> Value:
    """The memory of the node's output, given the shape that `like` has now."""
    value = fetch(BYTES, "KernelContext_GetOutput", context, 0, like.shape, like.rank)
    require(value != 0, "the output is missing")
    return fetch(BYTES, "GetTensorMutableData", value)

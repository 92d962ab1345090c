"""The module of one instruction set: its kernels as onnxruntime's custom operators."""

from llvmlite import ir

from ternedge.format.operators import DOMAIN, PORT_DTYPE, Operator
from ternedge.kernels.builder.flow import call, constant_bytes, defining, leave, routine, static, text, when
from ternedge.kernels.builder.memory import allocate, free
from ternedge.kernels.builder.values import BYTES, I8, I32, I64, PointerTo, Value, emit, stack, typed
from ternedge.kernels.catalogue import KERNELS, SERVED
from ternedge.kernels.host import (
    API_VERSION,
    ELEMENT_TYPES,
    STATUS,
    api,
    api_cell,
    attempt,
    failure,
    fetch,
    require,
)
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import processors_cell
from ternedge.kernels.plan import Plan, read_node

_PLAN = PointerTo(Plan)
_MESSAGE_BYTES = 1024


@routine(STATUS)
def _load(plan: Plan, info: Value, operator: Operator, isa: InstructionSet) -> None:
    read_node(plan, info, operator)
    if prepare := KERNELS[operator.kind].prepare:
        prepare(plan, operator, isa)


@routine()
def _destroy(plan: Plan) -> None:
    free(plan.memory)
    free(plan)


@routine(STATUS)
def _create_with(load: Value, operator_name: Value, info: Value, kernel: Value) -> Value:
    plan = allocate(I8, Plan.size).view(Plan)
    require(plan != 0, "there is no memory for a layer")
    status = call(load, STATUS, plan, info)
    with when(status == 0):
        kernel[0] = plan
        leave(0)
    _destroy(plan)
    name, size, message = stack(I8, _MESSAGE_BYTES // 2), stack(I64), stack(I8, _MESSAGE_BYTES)
    name[0], size[0] = 0, _MESSAGE_BYTES // 2
    api("ReleaseStatus", api("KernelInfo_GetNodeName", info, name, size))  # too long a name is left out
    form = text("layer '%s' (%s) is not valid: %s")
    call(
        "snprintf",
        I32,
        message,
        _MESSAGE_BYTES,
        form,
        name,
        operator_name,
        api("GetErrorMessage", status),
        fixed=3,
    )
    api("ReleaseStatus", status)
    return failure(message)


@routine(STATUS)
def _create(
    _: Value, __: Value, info: Value, kernel: Value, operator: Operator, isa: InstructionSet
) -> Value:
    return _create_with(_load.address(_PLAN, BYTES, operator, isa), text(operator.name), info, kernel)


@routine(BYTES)
def _name(name: str) -> Value:
    return text(name) if name else typed(0, BYTES)


@routine(I64)
def _number(value: int) -> int:
    return value


@routine(I32)
def _element_type(_: Value, index: Value, *dtypes: str) -> Value:
    return constant_bytes(".".join(dtypes), bytes(ELEMENT_TYPES[dtype] for dtype in dtypes))[index].to(I32)


def _custom_operator(operator: Operator, isa: InstructionSet) -> Value:
    """An OrtCustomOp as of version 17. Callbacks that ignore their arguments do not declare them."""
    inputs = [PORT_DTYPE[operator.source]] * len(operator.operands) + list(operator.tensors.values())
    zero, one, null = _number.address(0), _number.address(1), typed(0, BYTES)
    members = {
        "version": typed(API_VERSION, I32),
        "CreateKernel": null,
        "GetName": _name.address(operator.name),
        "GetExecutionProviderType": _name.address(""),
        "GetInputType": _element_type.address(BYTES, I64, *inputs),
        "GetInputTypeCount": _number.address(len(inputs)),
        "GetOutputType": _number.address(ELEMENT_TYPES[PORT_DTYPE[operator.result]]),
        "GetOutputTypeCount": one,
        "KernelCompute": null,
        "KernelDestroy": _destroy.address(_PLAN),
        "GetInputCharacteristic": zero,  # required
        "GetOutputCharacteristic": zero,
        "GetInputMemoryType": zero,  # the default
        "GetVariadicInputMinArity": one,
        "GetVariadicInputHomogeneity": zero,
        "GetVariadicOutputMinArity": one,
        "GetVariadicOutputHomogeneity": zero,
        "CreateKernelV2": _create.address(BYTES, BYTES, BYTES, PointerTo(BYTES), operator, isa),
        "KernelComputeV2": KERNELS[operator.kind].run.address(_PLAN, BYTES, operator.source, isa),
        "InferOutputShapeFn": null,
        "GetStartVersion": null,
        "GetEndVersion": null,
    }
    return static(
        operator.name, ir.Constant.literal_struct([member.raw for member in members.values()]), I8, True
    )


def register_symbol(isa: InstructionSet) -> str:
    return f"register_{isa.name}"


def define_kernels(module: ir.Module, isa: InstructionSet) -> None:
    """Define `register_NAME(session options, OrtApi)`.

    A domain must outlive every session that uses it, so each instruction set makes one and keeps it.
    """
    with defining(module, register_symbol(isa), STATUS, BYTES, PointerTo(BYTES)) as (options, table):
        api_cell()[0] = table
        kept = static("domain", BYTES(None), BYTES)
        with when(Value(emit().load_atomic(kept.raw, "acquire", 8, typ=BYTES)) == 0):
            processors_cell()[0] = call("get_nprocs", I32).to(I64)
            domain = fetch(BYTES, "CreateCustomOpDomain", text(DOMAIN))
            for operator in SERVED:
                attempt(api("CustomOpDomain_Add", domain, _custom_operator(operator, isa)))
            swap = emit().cmpxchg(kept.raw, BYTES(None), domain.raw, "acq_rel", "acquire")
            with when(~Value(emit().extract_value(swap, 1))):
                api("ReleaseCustomOpDomain", domain)
        leave(api("AddCustomOpDomain", options, kept[0]))

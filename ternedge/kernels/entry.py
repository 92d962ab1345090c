"""The library's exported functions. They run on any CPU of the machine, and choose an instruction set."""

from llvmlite import ir

from ternedge.kernels.builder.flow import call, defining, leave, routine, text, when
from ternedge.kernels.builder.values import BOOL, BYTES, I32, I64, PointerTo, Value, Variable, stack, typed
from ternedge.kernels.catalogue import SERVED, kernel_label
from ternedge.kernels.detection import cpu_has
from ternedge.kernels.host import API_VERSION, STATUS, api_cell, failure
from ternedge.kernels.instruction_sets import InstructionSet, instruction_sets_of
from ternedge.kernels.registration import register_symbol

SETTING = "TERNEDGE_ISA"
EXPORTS = ("RegisterCustomOps", "TernedgeInstructionSet", "TernedgeKernelName")
_NONE = -1


def _equals(string: Value, content: str) -> Value:
    return call("strcmp", I32, string, text(content)) == 0


@routine(BOOL)
def _is_supported(isa: InstructionSet) -> Value:
    return cpu_has(isa.machine, isa.features)


@routine(I64)
def _choose(problem: Value, machine: str) -> int:
    """The position of the instruction set to use. A setting that cannot be met leaves a message in `problem`."""
    choices = instruction_sets_of(machine)
    problem[0] = 0
    setting = Variable(call("getenv", BYTES, text(SETTING)))
    with when(setting == 0):
        setting.set(text(""))
    automatic = setting[0] == 0
    for position, isa in enumerate(choices):
        forced = _equals(setting, isa.name)
        with when(automatic | forced):
            with when(_is_supported(isa)):
                leave(position)
            with when(forced):
                problem[0] = text(f"{SETTING} asks for {isa.name}, which this CPU does not have")
                leave(_NONE)
    with when(~(automatic | _equals(setting, "none"))):
        problem[0] = text(f"{SETTING} must be {', '.join(isa.name for isa in choices)} or none on {machine}")
    return _NONE


def define_entry(module: ir.Module, machine: str) -> None:
    choices = list(enumerate(instruction_sets_of(machine)))
    register, name_instruction_set, name_kernel = EXPORTS

    with defining(module, register, STATUS, BYTES, PointerTo(BYTES)) as (options, api_base):
        table = call(api_base[0], PointerTo(BYTES), typed(API_VERSION, I32))
        with when(table == 0):  # too old an onnxruntime says so itself, and runs the function bodies
            leave(0)
        api_cell()[0] = table
        problem = stack(BYTES)
        chosen = _choose(problem, machine)
        with when(problem[0] != 0):
            leave(failure(problem[0]))
        for position, isa in choices:
            with when(chosen == position):
                leave(call(register_symbol(isa), STATUS, options, table))

    with defining(module, name_instruction_set, BYTES, PointerTo(BYTES)) as (problem,):
        chosen = _choose(problem, machine)
        for position, isa in choices:
            with when(chosen == position):
                leave(text(isa.name))

    with defining(module, name_kernel, BYTES, BYTES) as (operator_name,):
        chosen = _choose(stack(BYTES), machine)
        for operator in SERVED:
            with when(_equals(operator_name, operator.name)):
                for position, isa in choices:
                    with when(chosen == position):
                        leave(text(kernel_label(operator, isa)))

"""Which operators have a kernel. The others run as their function bodies."""

from collections.abc import Callable
from dataclasses import dataclass

from ternedge.format.operators import OPERATORS, Operator
from ternedge.kernels.builder.flow import Routine
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.operators.convolution import prepare_conv, run_conv
from ternedge.kernels.operators.dense import prepare_product, run_linear
from ternedge.kernels.operators.elementwise import prepare_elementwise, run_add, run_elementwise
from ternedge.kernels.operators.embedding import run_embedding
from ternedge.kernels.operators.pooling import prepare_max_pool, run_max_pool
from ternedge.kernels.operators.softmax import run_softmax
from ternedge.kernels.plan import Plan


@dataclass(frozen=True)
class Kernel:
    prepare: Callable[[Plan, Operator, InstructionSet], None] | None  # at load, once the node is checked
    run: Routine  # (plan, context, source, instruction set)


KERNELS = {
    "Linear": Kernel(prepare_product, run_linear),
    "Conv": Kernel(prepare_conv, run_conv),
    "Embedding": Kernel(None, run_embedding),
    "Quantize": Kernel(prepare_elementwise, run_elementwise),
    "Lookup": Kernel(prepare_elementwise, run_elementwise),
    "Add": Kernel(prepare_elementwise, run_add),
    "MaxPool": Kernel(prepare_max_pool, run_max_pool),
    "Softmax": Kernel(None, run_softmax),
}

# A table of floats is one Gather, which onnxruntime does as well as we could.
SERVED = [
    operator
    for operator in OPERATORS.values()
    if operator.packed and operator.kind in KERNELS and operator.name != "Lookup_u8_f32"
]


def kernel_label(operator: Operator, isa: InstructionSet) -> str:
    multiplies = operator.kind in ("Linear", "Conv")
    return f"{isa.name} {isa.product(operator.source).name}" if multiplies else isa.name

"""Single layers of awkward shapes. A cliff is a layer that takes much longer than one that contains it."""

from dataclasses import dataclass
from functools import partial

from ternedge.runtime.runners import load_runner
from ternedge.runtime.timing import race
from tools.benchmarks.model_files import our_path
from tools.benchmarks.workloads import mlp

LAYERS = [mlp(f"{i}x{o}", i, o, modes=("int8",)) for i in (1, 33, 784) for o in (5, 10, 127, 128, 192)]
BATCH = 256
MOST_STEP = 1.25


@dataclass(frozen=True)
class Shape:
    """`step` is its time over the least time of any layer that is at least as large both ways."""

    inputs: int
    outputs: int
    seconds: float
    step: float


def time_shapes(seconds: float) -> list[Shape]:
    runners = {
        layer.name: partial(load_runner(our_path(layer, "int8"), "kernels", 1), *layer.sample(BATCH, 0))
        for layer in LAYERS
    }
    latencies = race(runners, [()], seconds)
    times = {layer.model: latencies[layer.name].median for layer in LAYERS}
    return [
        Shape(
            i,
            o,
            time,
            time / min(t for (other_i, other_o), t in times.items() if other_i >= i and other_o >= o),
        )
        for (i, o), time in times.items()
    ]

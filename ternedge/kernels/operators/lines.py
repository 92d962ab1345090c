"""From a layer's input to lines: for each output row, its `fan_in` codes side by side.

Each routine fills the lines of rows `first` to `stop`, `stride` bytes apart, and ends each with 64 zeros. It
writes whole vectors, in rising order, so what spills over is overwritten by what comes next.
"""

from ternedge.format.operators import SMALLEST_ROW_PEAK
from ternedge.kernels.builder.arithmetic import across, between, lanewise, larger
from ternedge.kernels.builder.flow import either, routine, span
from ternedge.kernels.builder.memory import CACHE_LINE, load_first
from ternedge.kernels.builder.values import F32, I8, I32, I64, Value, Variable, typed, vector
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import Job
from ternedge.kernels.operators.rounding import to_codes
from ternedge.kernels.operators.windows import Window


def _end(line: Value, length: Value) -> None:
    (line + length).store(typed(0, vector(I8, CACHE_LINE)))


def _copy(target: Value, source: Value, count: Value, available: Value, isa: InstructionSet) -> None:
    for index in span(0, count, isa.vector_bytes):
        (target + index).store(load_first(source + index, isa.vector_bytes, available - index, isa.masked))


@routine()
def copy_lines(
    job: Job, first: Value, stop: Value, _: Value, lines: Value, stride: Value, __: Value, isa: InstructionSet
) -> None:
    x, x_count, fan_in = job.x, job.x_count, job.plan.fan_in
    for row in span(first, stop):
        line = lines + (row - first) * stride
        _copy(line, x + row * fan_in, fan_in, x_count - row * fan_in, isa)
        _end(line, fan_in)


def _row_step(values: Value, count: Value, lanes: int, masked: bool) -> Value:
    peaks = Variable(0, vector(I32, lanes))  # magnitudes order as their bits do
    for index in span(0, count, lanes):
        bits = load_first(values + index, lanes, count - index, masked).view(I32)
        peaks.set(lanewise("umax", peaks, bits & 0x7FFFFFFF))
    return larger(across("umax", peaks).view(F32), SMALLEST_ROW_PEAK) / 127


@routine()
def quantize_lines(
    job: Job,
    first: Value,
    stop: Value,
    _: Value,
    lines: Value,
    stride: Value,
    row_steps: Value,
    source: str,
    isa: InstructionSet,
) -> None:
    x, fan_in, lanes = job.x.view(F32), job.plan.fan_in, 2 * isa.bytes.lanes
    scale, zero = job.plan.input_scale, job.plan.input_zero
    for row in span(first, stop):
        line, values = lines + (row - first) * stride, x + row * fan_in
        if source == "dyn":
            row_steps[row - first] = scale = _row_step(values, fan_in, lanes, isa.masked)
            zero = typed(128, I64)
        for index in span(0, fan_in, lanes):
            some = load_first(values + index, lanes, fan_in - index, isa.masked)
            (line + index).store(to_codes(some / scale, zero, "u8"))
        _end(line, fan_in)


@routine()
def gather_lines(
    job: Job,
    first: Value,
    stop: Value,
    group: Value,
    lines: Value,
    stride: Value,
    _: Value,
    isa: InstructionSet,
) -> None:
    plan, window, x, x_count = job.plan, Window(job), job.x, job.x_count
    down, along, channels = window.down, window.along, window.channels // plan.group
    padding = typed(plan.input_zero.to(I8), vector(I8, isa.vector_bytes))
    adjacent = window.column_pitch == channels

    def take(count: Value, index: Value) -> None:
        _copy(target.get(), x + index, count, x_count - index, isa)
        target.set(target + count)

    target = Variable(lines)
    for pixel in window.pixels(first, stop):
        target.set(lines + (pixel.row - first) * stride)
        in_one_run = adjacent & between(pixel.left, 0, along.size - along.taps)
        for y in span(0, down.taps):
            row_inside = between(pixel.top + y * down.dilation, 0, down.size - 1)
            start = pixel.corner + y * window.row_pitch + group * channels
            for whole in either(row_inside & in_one_run, likely=True):
                if whole:
                    take(along.taps * channels, start)
                    continue
                for tap in span(0, along.taps):
                    for inside in either(
                        row_inside & between(pixel.left + tap * along.dilation, 0, along.size - 1)
                    ):
                        if inside:
                            take(channels, start + tap * window.column_pitch)
                        else:
                            for index in span(0, channels, padding.lanes):
                                (target + index).store(padding)
                            target.set(target + channels)
        _end(target, typed(0, I64))

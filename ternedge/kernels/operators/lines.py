"""From a layer's input to lines: for each output row, its `fan_in` codes side by side.

Each routine fills the lines of the block's rows `start` to `stop`. It writes whole vectors, so anything may follow
a line's last code; it only ever meets weights of zero.
"""

from functools import partial
from operator import lt

from ternedge.format.operators import SMALLEST_ROW_PEAK
from ternedge.kernels.block import Block
from ternedge.kernels.builder.arithmetic import across, lanes_of, lanewise, larger, select
from ternedge.kernels.builder.flow import as_long_as, either, routine, span, when
from ternedge.kernels.builder.memory import load_first
from ternedge.kernels.builder.values import F32, I8, I32, Value, Variable, typed, vector
from ternedge.kernels.instruction_sets import InstructionSet
from ternedge.kernels.jobs import Job
from ternedge.kernels.operators.rounding import to_codes
from ternedge.kernels.operators.windows import Window

_SHORT = 16  # bytes; a store this small seldom straddles two cache lines


@routine()
def copy_lines(job: Job, block: Block, start: Value, stop: Value, isa: InstructionSet) -> None:
    fan_in, lines, stride, lanes = job.plan.fan_in, block.lines, block.line_stride, isa.vector_bytes
    skipped = (block.first + start) * fan_in
    x, available = job.x + skipped, job.x_count - skipped
    for row in span(0, stop - start):
        for index in span(0, fan_in, lanes):
            source = row * fan_in + index
            (lines + row * stride + index).store(
                load_first(x + source, lanes, available - source, isa.masked)
            )


@routine()
def quantize_lines(
    job: Job, block: Block, start: Value, stop: Value, source: str, isa: InstructionSet
) -> None:
    fan_in, lines, stride, lanes = job.plan.fan_in, block.lines, block.line_stride, isa.vector_bytes
    skipped, scale, zero = block.first * fan_in, job.plan.input_scale, job.plan.input_zero
    x, available = job.x.view(F32) + skipped, job.x_count - skipped
    scaling = job.plan.centre, job.plan.gain

    def values(row: Value, index: Value) -> Value:
        return load_first(x + (row * fan_in + index), lanes, available - (row * fan_in + index), isa.masked)

    if source == "dyn":  # in a loop of their own, where one row's long chain of latencies overlaps the next's
        for row in span(start, stop):
            peaks, whole = Variable(0, vector(I32, lanes)), fan_in & -lanes
            for index in span(0, whole, lanes):  # magnitudes order as their bits do
                peaks.set(lanewise("umax", peaks, values(row, index).view(I32) & 0x7FFFFFFF))
            with when(whole < fan_in):
                own = select(lanes_of(I32, range(lanes)) < (fan_in - whole).to(I32), values(row, whole), 0)
                peaks.set(lanewise("umax", peaks, own.view(I32) & 0x7FFFFFFF))
            block.row_steps[row] = larger(across("umax", peaks).view(F32), SMALLEST_ROW_PEAK) / 127
    for row in span(start, stop):
        line, step = lines + (row - start) * stride, block.row_steps[row] if source == "dyn" else scale
        for index in span(0, fan_in, lanes):
            some = values(row, index)
            if source == "std":
                centre, gain = (
                    load_first(each + index, lanes, fan_in - index, isa.masked) for each in scaling
                )
                some = (some - centre) * gain
            (line + index).store(to_codes(some / step, zero, "u8", isa))


@routine()
def gather_lines(job: Job, block: Block, start: Value, stop: Value, isa: InstructionSet) -> None:
    """Copy one run of adjacent taps to every line of a strip, then the next run."""
    plan, window, x, x_count = job.plan, Window(job), job.x, job.x_count
    down, along, channels = window.down, window.along, window.channels // plan.group
    first, lines, stride, skipped = (
        block.first + start,
        block.lines,
        block.line_stride,
        block.group * channels,
    )
    padding = typed(plan.input_zero.to(I8), vector(I8, isa.vector_bytes))

    def spread(target: Value, index: Value, count: Value, length: Value, lanes: int) -> None:
        for offset in span(0, length, lanes):
            for pixel in span(0, count):
                source = index + offset + pixel * window.pixel_pitch
                (target + offset + pixel * stride).store(
                    load_first(x + source, lanes, x_count - source, isa.masked)
                )

    for strip in window.strips(first, block.first + stop):
        target = Variable(lines + (strip.row - first) * stride)
        (top, bottom), (left, right) = strip.rows, strip.columns
        run = select(window.column_pitch == channels, right - left, 1)
        for y in span(0, down.taps):
            tap = Variable(0)
            with as_long_as(partial(lt, tap, along.taps)):
                inside = (y >= top) & (y < bottom) & (tap >= left) & (tap < right)
                taps = select(inside, run, 1)
                length, index = taps * channels, window.index(strip, y, tap) + skipped
                for real in either(inside, likely=True):
                    if real:
                        for short in either(length <= _SHORT):
                            spread(target, index, strip.count, length, _SHORT if short else isa.vector_bytes)
                    else:
                        for pixel in span(0, strip.count):
                            for offset in span(0, length, padding.lanes):
                                (target + offset + pixel * stride).store(padding)
                target.set(target + length)
                tap.set(tap + taps)

"""Windows sliding over `[n, h, w, c]`: the output's shape, and where each of its pixels looks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from llvmlite import ir

from ternedge.kernels.builder.arithmetic import ceil_div, larger, select, smaller
from ternedge.kernels.builder.flow import as_long_as, span, when
from ternedge.kernels.builder.memory import load_first
from ternedge.kernels.builder.values import I64, Value, Variable, typed
from ternedge.kernels.host import Tensor, output_data, require
from ternedge.kernels.jobs import Job

_LONGEST_AXIS = 2**40  # an empty tensor may claim any size, and sums of sizes must not overflow
_PIXELS_AT_ONCE = 4


def shape_output(job: Job, context: Value, x: Tensor, channels: Value) -> None:
    """Describe the image in `job`, and make an output with this many channels."""
    plan = job.plan
    job.height, job.width, job.channels = (x.shape[axis] for axis in (1, 2, 3))
    for axis in (0, 1):
        require(x.shape[1 + axis] <= _LONGEST_AXIS, "its input is too large")
        padded = x.shape[1 + axis] + plan.pads[axis] + plan.pads[2 + axis]
        reach = (plan.kernel_shape[axis] - 1) * plan.dilations[axis] + 1
        require(padded >= reach, "its window is larger than its padded input")
        x.shape[1 + axis] = (padded - reach) // plan.strides[axis] + 1
    x.shape[3] = channels
    job.y = output_data(context, x)  # onnxruntime refuses a size that overflows
    job.out_height, job.out_width = x.shape[1], x.shape[2]
    job.rows = x.shape[0] * x.shape[1] * x.shape[2]


class Axis:
    """The window along the rows (0) or the columns (1) of the image."""

    def __init__(self, job: Job, axis: int) -> None:
        plan = job.plan
        self.size, self.out_size = (job.width, job.out_width) if axis else (job.height, job.out_height)
        self.taps, self.stride = plan.kernel_shape[axis], plan.strides[axis]
        self.dilation, self.pad = plan.dilations[axis], plan.pads[axis]

    def inside(self, start: Value) -> tuple[Value, Value]:
        """The range of taps that fall inside the image, for a window whose first tap is at `start`."""
        first, stop = Variable(larger(0 - start, 0)), Variable(self.size - start)
        with when(self.dilation != 1, likely=False):
            for bound in (first, stop):
                bound.set(ceil_div(bound, self.dilation))
        return first.get(), smaller(stop, self.taps)


@dataclass(frozen=True)
class Strip:
    """Neighbouring pixels of one row of the output, whose windows meet the padding in the same way."""

    row: Value  # the first one's index in the output
    count: Value
    corner: Value  # the index in the input of its first tap's first channel, which may lie in the padding
    rows: tuple[Value, Value]  # the taps that fall inside the image
    columns: tuple[Value, Value]


class Window:
    """A job's geometry, read once. Pitches are distances in the input."""

    def __init__(self, job: Job) -> None:
        self.down, self.along, self.channels = Axis(job, 0), Axis(job, 1), job.channels
        self.pixel_pitch = self.along.stride * self.channels
        self.column_pitch = self.along.dilation * self.channels
        self.row_pitch = self.down.dilation * self.along.size * self.channels
        self._x, self._x_count = job.x, job.x_count

    def index(self, strip: Strip, y: Value, x: Value) -> Value:
        return strip.corner + y * self.row_pitch + x * self.column_pitch

    def strips(self, first: Value, stop: Value) -> Iterator[Strip]:
        down, along = self.down, self.along
        room = along.size + along.pad - (along.taps - 1) * along.dilation
        clear = ceil_div(room, along.stride)  # windows before this one end inside the image
        line, row, x = first // along.out_size, Variable(first), Variable(first % along.out_size)
        image, y = Variable(line // down.out_size), Variable(line % down.out_size)
        with as_long_as(lambda: row < stop):
            top, left = y * down.stride - down.pad, x * along.stride - along.pad
            count = select((left >= 0) & (x < clear), smaller(clear - x, stop - row), 1)
            corner = ((image * down.size + top) * along.size + left) * self.channels
            yield Strip(row.get(), count, corner, down.inside(top), along.inside(left))
            row.set(row + count)
            x.set(x + count)
            with when(x == along.out_size):
                x.set(0)
                y.set(y + 1)
                with when(y == down.out_size):
                    y.set(0)
                    image.set(image + 1)

    def fold(
        self,
        strip: Strip,
        channel: Value,
        kind: ir.Type,
        combine: Callable[[Value, Value, Value], Value],
        masked: bool,
    ) -> Iterator[tuple[Value, Value]]:
        """Loop over a strip's pixels with their `total = combine(total, codes, tap)`, from 0 over real taps."""
        done = Variable(0)
        last_tap = self.index(strip, strip.rows[1] - 1, strip.columns[1] - 1) + channel

        def fits(width: int) -> Value:
            end = last_tap + (done + width - 1) * self.pixel_pitch + kind.count
            return (done + width <= strip.count) & (end <= self._x_count) if width > 1 else done < strip.count

        for width in (_PIXELS_AT_ONCE, 1):
            with as_long_as(partial(fits, width)):
                totals = [Variable(0, kind) for _ in range(width)]
                for y in span(*strip.rows):
                    for x in span(*strip.columns):
                        for pixel, total in enumerate(totals):
                            index = self.index(strip, y, x) + channel + (done + pixel) * self.pixel_pitch
                            left = self._x_count - index if width == 1 else typed(kind.count, I64)
                            codes = load_first(self._x + index, kind.count, left, masked)
                            total.set(combine(total, codes, y * self.along.taps + x))
                for pixel, total in enumerate(totals):
                    yield strip.row + done + pixel, total.get()
                done.set(done + width)

"""Windows sliding over `[n, h, w, c]`: the output's shape, and where each of its pixels looks."""

from collections.abc import Iterator
from dataclasses import dataclass

from ternedge.kernels.builder.arithmetic import ceil_div, larger, smaller
from ternedge.kernels.builder.flow import span, when
from ternedge.kernels.builder.values import Value, Variable
from ternedge.kernels.host import Tensor, output_data, require
from ternedge.kernels.jobs import Job

_LONGEST_AXIS = 2**40  # an empty tensor may claim any size, and sums of sizes must not overflow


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
class Pixel:
    row: Value  # its index in the output
    top: Value
    left: Value
    corner: Value  # the index in the input of the first tap's first channel, which may lie in the padding


class Window:
    """A job's geometry, read once."""

    def __init__(self, job: Job) -> None:
        self.down, self.along, self.channels = Axis(job, 0), Axis(job, 1), job.channels
        self.column_pitch = self.along.dilation * self.channels
        self.row_pitch = self.down.dilation * self.along.size * self.channels

    def pixels(self, first: Value, stop: Value) -> Iterator[Pixel]:
        down, along = self.down, self.along
        line = first // along.out_size
        image, y, x = (
            Variable(line // down.out_size),
            Variable(line % down.out_size),
            Variable(first % along.out_size),
        )
        for row in span(first, stop):
            top, left = y * down.stride - down.pad, x * along.stride - along.pad
            yield Pixel(row, top, left, ((image * down.size + top) * along.size + left) * self.channels)
            x.set(x + 1)
            with when(x == along.out_size, likely=False):
                x.set(0)
                y.set(y + 1)
                with when(y == down.out_size):
                    y.set(0)
                    image.set(image + 1)

    def taps(self, pixel: Pixel) -> Iterator[tuple[Value, Value]]:
        """Loop over the taps inside the image: the number of each, and the index of its first channel."""
        columns = self.along.inside(pixel.left)
        for y in span(*self.down.inside(pixel.top)):
            for x in span(*columns):
                yield y * self.along.taps + x, pixel.corner + y * self.row_pitch + x * self.column_pitch

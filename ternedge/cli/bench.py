"""`ternedge bench`: how fast a model is on this device, and against what."""

from pathlib import Path

import click

from ternedge.cli.reporting import FILE, note, reported


@click.command("bench")
@click.argument("model", type=FILE)
@click.option("--inputs", type=FILE, help="Rows to time, as for `run`.  [default: synthetic rows]")
@click.option("--batch", type=click.IntRange(min=1), default=1, show_default=True, help="Rows in each call.")
@click.option("--threads", type=click.IntRange(1, 1024), default=1, show_default=True)
@click.option(
    "--against", type=FILE, multiple=True, help="Another ONNX file with the same inputs. Repeatable."
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, min_open=True),
    default=0.5,
    show_default=True,
    help="Time given to each entry.",
)
@click.option(
    "--twins/--no-twins",
    default=True,
    help="Also time the same network in float32, int8, 4 and 2 bits. Making them takes about 30 bytes of "
    "memory a weight.  [default: twins]",
)
@reported
def command(
    model: Path,
    inputs: Path | None,
    batch: int,
    threads: int,
    against: tuple[Path, ...],
    seconds: float,
    twins: bool,
) -> object:
    """Time MODEL on this device, beside onnxruntime's best.

    Shows median and p99 latency, throughput, load time, memory, and the kernel that each layer runs on.
    """
    from ternedge.cli.sources import Source
    from ternedge.format.envelope import read_envelope
    from ternedge.runtime.benchmarking import benchmark

    arrays = Source(inputs).whole(read_envelope(model).manifest) if inputs else None
    note(f"timing {model}")
    return benchmark(
        model, arrays, batch=batch, threads=threads, against=against, seconds=seconds, twins=twins
    )

"""`ternedge verify`: prove that a file answers here as torch did."""

from pathlib import Path

import click

from ternedge.cli.options import text_table_options
from ternedge.cli.reporting import FILE, reported


@click.command("verify")
@click.argument("model", type=FILE)
@click.argument("data", type=FILE, required=False)
@click.option(
    "--recording", type=FILE, help="Replay torch's answers, from `train --record` or `export --record`."
)
@text_table_options
@reported
def command(
    model: Path, data: Path | None, recording: Path | None, decimal: str | None, encoding: str | None
) -> object:
    """Check that a model gives torch's answers on this device.

    The numpy reference, stock onnxruntime at each optimisation level and our kernels all run the
    self-check that the file carries. They are compared with each other on the rows of DATA too, if given.
    A difference exits with status 3.

    \b
    ternedge verify model.onnx
    ternedge verify model.onnx --recording answers.npz
    """
    from ternedge.cli.sources import Source
    from ternedge.format.envelope import read_envelope
    from ternedge.parity.verification import verify

    inputs = None
    if data and (envelope := read_envelope(model)).intact:
        inputs = Source(data, decimal, encoding).whole(envelope.manifest)
    return verify(model, inputs=inputs, recording=recording)

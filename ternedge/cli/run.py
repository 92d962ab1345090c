"""`ternedge run`: a model's answers for each row of a file."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import click

from ternedge.cli.options import require_apart, text_table_options
from ternedge.cli.reporting import FILE, json_option, show


@dataclass(frozen=True)
class Written:
    path: Path
    rows: int

    def __str__(self) -> str:
        return f"wrote {self.rows:,} row{'s' * (self.rows != 1)} to {self.path}"


@click.command("run")
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@click.option("-o", "--output", type=FILE, help="Write to a .csv, .json or .npy file instead of printing.")
@click.option("--scores", is_flag=True, help="Give the model's raw outputs beside each label.")
@click.option(
    "--threads", type=click.IntRange(1, 1024), metavar="N", default=1, show_default=True, help="CPU threads."
)
@click.option(
    "--kernels/--no-kernels", default=True, help="Use our kernel library, or stock onnxruntime alone."
)
@text_table_options
@json_option
def command(
    model: Path,
    data: Path,
    output: Path | None,
    scores: bool,
    threads: int,
    kernels: bool,
    decimal: str | None,
    encoding: str | None,
    as_json: bool,
) -> None:
    """Run a model on each row of a file.

    DATA is a table (CSV or Parquet), whose columns are matched by name, or arrays (NPY or NPZ).
    An NPY output holds the model's first output as it is.

    \b
    ternedge run model.onnx rows.csv
    ternedge run model.onnx images.npy -o answers.csv
    """
    from ternedge.cli import predictions
    from ternedge.cli.sources import Source
    from ternedge.files import replacing
    from ternedge.runtime.session import load

    if output and output.suffix.lower() not in (".csv", ".json", ".npy"):
        raise click.UsageError(f"--output must end in .csv, .json or .npy, and {output} does not")
    require_apart({"--output": output}, {"MODEL": model, "DATA": data})
    session = load(model, threads, kernels)
    manifest, labels, rows = session.manifest, session.manifest.schema.labels, 0
    source = Source(data, decimal, encoding)

    def answers() -> Iterator[tuple]:
        nonlocal rows
        for inputs in source.batches(manifest):
            outputs = session.run(*inputs)
            rows += len(inputs[0]) if inputs[0].ndim else 1
            yield outputs if isinstance(outputs, tuple) else (outputs,)

    named = (predictions.name_outputs(manifest, outputs, scores) for outputs in answers())
    if output is None:
        (predictions.write_json if as_json else predictions.write_text)(named, labels, sys.stdout)
        return
    with replacing(output) as draft:
        if output.suffix.lower() == ".npy":
            predictions.write_npy((outputs[0] for outputs in answers()), draft)
        elif output.suffix.lower() == ".json":
            with draft.open("w") as file:
                predictions.write_json(named, labels, file)
        else:
            # Excel reads UTF-8 only after a byte-order mark.
            marked = not "".join([*labels, manifest.schema.target]).isascii()
            with draft.open("w", encoding="utf-8-sig" if marked else "utf-8", newline="") as file:
                predictions.write_csv(named, labels, file)
    show(Written(output, rows), as_json)

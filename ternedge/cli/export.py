"""`ternedge export`: trained weights to a checked ONNX file."""

from pathlib import Path
from typing import Any

import click

from ternedge.cli.options import conversion_options, require_apart
from ternedge.cli.reporting import FILE, note, reported
from ternedge.errors import TernedgeError

_OWN_ONLY = ("weights", "skip", "eight_bit", "as_is")
_RUST_ONLY = ("arrays", "hidden", "threshold")


@click.command("export")
@click.argument("arrays", type=FILE, required=False)
@click.option("-o", "--output", type=FILE, required=True, help="The ONNX file to write.")
@click.option(
    "--hidden", type=click.IntRange(min=1), metavar="N", help="The hidden width, if ARRAYS are flat."
)
@click.option("--threshold", type=float, help="Make ARRAYS' model take floats, and quantize them here.")
@click.option(
    "--model", metavar="MODULE:FACTORY", help="A function or class of yours that returns a torch module."
)
@conversion_options
@click.option(
    "--as-is", is_flag=True, help="Round float weights to trits without training, whatever it costs."
)
@click.option("--example", type=FILE, help="Rows of input, as NPY or NPZ. They give the shapes.")
@click.option("--labels", metavar="A,B,...", help="A name for each class, for `run` to print.")
@click.option(
    "--inline", is_flag=True, help="Write standard operators only. Our kernels will not serve the file."
)
@click.option(
    "--record", type=FILE, help="Also write the example and torch's answers, for `verify --recording`."
)
@reported
def command(
    output: Path, model: str | None, example: Path | None, record: Path | None, **given: Any
) -> object:
    """Write trained weights as one ONNX file.

    The weights are your own torch model's, or ARRAYS: the matrices w1 and w2 from the Rust program, trits or
    latents, as NPZ, JSON or safetensors.

    \b
    ternedge export --model my.nets:make --weights tuned.pt --example x.npy -o net.onnx
    ternedge export rust.json --hidden 16 --threshold 0.3 -o mlp.onnx
    """
    if not (model or given["arrays"]):
        raise click.UsageError("name what to export: ARRAYS, or --model package.module:factory")
    for name in _RUST_ONLY if model else _OWN_ONLY:
        if given[name] is not None and given[name] is not False and given[name] != ():
            option = name.upper() if name == "arrays" else f"--{name.replace('_', '-')}"
            raise click.UsageError(f"{option} {'does not go with' if model else 'needs'} --model")
    if (model or record) and not example:
        raise click.UsageError(f"{'--model' if model else '--record'} needs --example")
    read = {"ARRAYS": given["arrays"], "--weights": given["weights"], "--example": example}
    require_apart({"--output": output, "--record": record}, read)

    from ternedge.format.schema import Schema
    from ternedge.nn.exporter import export
    from ternedge.parity import recording

    if model and example:
        frozen, sample, rows = _own_model(model, example, given)
    else:
        frozen, sample, rows = _rust_model(given["arrays"], given["hidden"], given["threshold"], example)
    labels = tuple(label.strip() for label in given["labels"].split(",")) if given["labels"] else ()
    summary = export(
        frozen, sample, output, schema=Schema(labels=labels) if labels else None, inline=given["inline"]
    )
    if record:
        recording.record(frozen, rows, record)
    note(f"wrote {output}{f' and {record}' if record else ''}")
    return summary


def _own_model(factory: str, example: Path, given: dict[str, Any]) -> tuple[Any, Any, tuple]:
    """The finalized model, a few rows for its shapes, and all the rows."""
    import torch

    from ternedge.cli.datasets import read_inputs
    from ternedge.cli.user_models import Conversion, build_model
    from ternedge.nn.finalization import finalize

    torch.manual_seed(0)
    own = build_model(
        factory, given["weights"], Conversion(given["activations"], given["skip"], given["eight_bit"])
    )
    if own.original is not None and not given["as_is"]:
        raise TernedgeError(
            "these weights are not trained as ternary ones, and rounding them loses much accuracy. Fine-tune "
            f"and export with 'ternedge train DATA --model {factory} --weights FILE', or pass --as-is"
        )
    rows = read_inputs(example, own.input_names)
    sample = rows.example().arguments
    return finalize(own.ternary, sample), sample, tuple(rows.inputs.values())


def _rust_model(
    path: Path, hidden: int | None, threshold: float | None, example: Path | None
) -> tuple[Any, None, tuple]:
    from ternedge.cli.arrays import pick, read_arrays
    from ternedge.cli.columns import listed
    from ternedge.cli.datasets import read_inputs
    from ternedge.nn.ternary_mlp import finalize_mlp
    from ternedge.runtime.inputs import conform
    from ternedge.rust_compat import SteTrainer

    arrays = read_arrays(path)
    names = [pick(arrays, name, f"{name}_trits", f"{name}_latent") for name in ("w1", "w2")]
    if None in names:
        raise TernedgeError(
            f"{path} must hold the arrays w1 and w2, and it has {listed(list(arrays)) or 'none'}"
        )
    w1, w2 = (arrays[str(name)] for name in names)
    if hidden is None and 1 in (w1.ndim, w2.ndim):
        raise TernedgeError(f"the matrices in {path} are flat, so give the hidden width with --hidden")
    if hidden and (w1.size % hidden or w2.size % hidden):
        raise TernedgeError(
            f"--hidden {hidden} does not divide the {w1.size} values of w1 and the {w2.size} of w2"
        )
    trainer = (
        SteTrainer.from_f32(w1.size // hidden, hidden, w2.size // hidden, w1, w2)
        if hidden
        else SteTrainer(w1, w2)
    )
    # Trits come through unchanged, as their threshold is at most a half.
    frozen = finalize_mlp(trainer.finalize(), threshold)
    return frozen, None, (conform(frozen.inputs[0], read_inputs(example).first),) if example else ()

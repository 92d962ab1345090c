"""`ternedge train`: from a data file to a checked ONNX file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ternedge.cli.options import conversion_options, require_apart, text_table_options
from ternedge.cli.reporting import FILE, note, reported

if TYPE_CHECKING:
    from ternedge.cli.datasets import Dataset

_COUNT = click.IntRange(min=1)
_READY_MADE = (None, "mlp", "cnn")


def _widths(context: click.Context, option: click.Parameter, text: str | None) -> tuple[int, ...] | None:
    width: click.ParamType = click.IntRange(1, 2**15)
    return None if text is None else tuple(width.convert(part, option, context) for part in text.split(","))


@click.command("train")
@click.argument("data", type=FILE)
@click.option(
    "-o", "--output", type=FILE, help="The ONNX file to write.  [default: DATA's name, in this folder]"
)
@click.option("--target", metavar="NAME", help="What to predict.  [default: the last column, or the array y]")
@click.option("--task", type=click.Choice(["classes", "regression"]), help="[default: told from the target]")
@click.option("--drop", multiple=True, metavar="NAME", help="Leave out a column or an array. Repeatable.")
@click.option(
    "--categorical", multiple=True, metavar="NAME", help="Read a column's numbers as names. Repeatable."
)
@click.option(
    "--fill-missing", is_flag=True, help="Put each column's median in its empty cells, now and in `run`."
)
@text_table_options
@click.option(
    "--model", metavar="mlp|cnn|MODULE:FACTORY", help="[default: mlp for tables, cnn for images and signals]"
)
@click.option(
    "--hidden", metavar="N,N,...", callback=_widths, help="Hidden widths.  [default: 128,128; cnn: 128]"
)
@click.option(
    "--axes", metavar="hw|chw|hwc|l|cl|lc", help="The axes of one image or signal.  [default: guessed]"
)
@conversion_options
@click.option(
    "--teacher/--no-teacher", default=None, help="Learn from the float model too.  [default: with --weights]"
)
@click.option("--epochs", type=_COUNT, metavar="N", help="[default: 10, and more for a small table]")
@click.option("--batch-size", type=_COUNT, metavar="N", help="[default: by the count of rows]")
@click.option(
    "--learning-rate", type=float, metavar="RATE", help="[default: 0.005, and less for a large model]"
)
@click.option(
    "--validation",
    type=click.FloatRange(0, 0.9),
    metavar="SHARE",
    default=0.2,
    show_default=True,
    help="Rows to hold out.",
)
@click.option("--seed", type=click.IntRange(0, 2**32), metavar="N", default=0, show_default=True)
@click.option("--device", metavar="NAME", help="Such as cpu or cuda:1.  [default: a GPU if there is one]")
@click.option("--checkpoint", type=FILE, help="Save here after each epoch, and resume if it exists.")
@click.option(
    "--record", type=FILE, help="Also write validation rows and torch's answers, for `verify --recording`."
)
@click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
@reported
def command(data: Path, output: Path | None, model: str | None, weights: Path | None, **given: Any) -> object:
    """Train a ternary model on your data, and export it.

    DATA is a table (CSV or Parquet) or an NPZ file with the arrays x and y. Scaling, column names and
    labels travel in the ONNX file, so `ternedge run` takes raw rows.

    \b
    ternedge train plants.csv --target species
    ternedge train images.npz --epochs 3 -o cnn.onnx
    ternedge train data.npz --model my.nets:make --weights float.pt
    """
    ready_made = model in _READY_MADE
    if not ready_made and (given["hidden"] or given["axes"]):
        raise click.UsageError("--hidden and --axes shape the ready-made models, not your own")
    if ready_made and (weights or given["teacher"]):
        raise click.UsageError("--weights and --teacher need --model package.module:factory")
    if output is None:
        output = Path(f"{data.stem}.onnx")
        if output.exists():
            raise click.ClickException(f"{output} exists; pass -o {output} to replace it, or another name")
    written = {"--output": output, "--checkpoint": given["checkpoint"], "--record": given["record"]}
    require_apart(written, {"DATA": data, "--weights": weights})

    import torch

    from ternedge.cli import blueprints
    from ternedge.cli.datasets import Choices, read_dataset
    from ternedge.cli.production import produce
    from ternedge.cli.sources import Source
    from ternedge.cli.user_models import Conversion, build_model

    def only(*names: str) -> dict[str, Any]:
        return {name: given[name] for name in names}

    torch.manual_seed(given["seed"])
    conversion = Conversion(**only("activations", "skip", "eight_bit"))
    own = None if ready_made else build_model(str(model), weights, conversion)
    choices = Choices(
        **only("target", "task", "drop", "categorical", "fill_missing"),
        input_names=own.input_names if own else (),
    )
    dataset = read_dataset(Source(data, **only("decimal", "encoding")), choices)
    if own:
        distil = bool(weights and own.original) if given["teacher"] is None else given["teacher"]
        blueprint = blueprints.own(own, distil, dataset.target is not None)
        dataset = blueprints.numbered_for(own, dataset, pretrained=bool(weights) or distil)
    training, validation = dataset.split(given["validation"], given["seed"])
    if not own:
        blueprint = blueprints.ready_made(
            training, conversion, model, **only("hidden", "axes", "epochs", "batch_size")
        )
    if not given["quiet"]:
        note(f"{data}: {_describe(dataset)}\ntraining {blueprint.description}")
    del dataset
    settings = only("epochs", "batch_size", "learning_rate", "seed", "device", "checkpoint")
    return produce(
        blueprint, training, validation, output, given["record"], progress=not given["quiet"], **settings
    )


def _describe(dataset: "Dataset") -> str:
    """What was understood of the data, so that a wrong guess shows at once."""
    from ternedge.cli.columns import listed

    schema, text = dataset.schema, f"{len(dataset):,} rows"
    if schema.columns:
        text += f" of {len(schema.columns):,} column{'s' * (len(schema.columns) > 1)}"
    if schema.categories:
        text += f", with categories in {listed(list(schema.categories))}"
    if schema.labels:
        return f"{text}; predicting {schema.target!r}, one of {listed(schema.labels, 10)}"
    return f"{text}; predicting the number {schema.target!r}" if schema.target else text

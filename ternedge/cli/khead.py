"""`ternedge khead`: train the head that picks a block's number of denoising steps."""

from pathlib import Path

import click

from ternedge.cli.options import require_apart, text_table_options
from ternedge.cli.reporting import FILE, reported

_COUNT = click.IntRange(min=1)
_NEED_A_TABLE = ("costs", "budget", "gradient", "clusters", "texts", "decimal", "encoding")
_NEED_A_TEXT = ("denoiser", "blocks", "context", "bfloat16")


def _given(names: tuple[str, ...]) -> list[str]:
    """The flags among `names` that the user typed."""
    context = click.get_current_context()
    typed = (
        name for name in names if context.get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
    )
    flags = {option.name: option.opts[-1] for option in context.command.params}
    return [flags[name] for name in typed]


@click.command("khead", context_settings={"show_default": True})
@click.argument("table", type=FILE, required=False)
@click.option(
    "-o", "--output", type=FILE, default="khead.onnx", help="The head. A sweep's files go beside it."
)
@click.option(
    "--lambda",
    "costs",
    type=click.FloatRange(0),
    multiple=True,
    help="The price of a step, in nats. Repeatable.  [default: 0.01, 0.05, 0.1, 0.5]",
)
@click.option("--budget", type=click.FloatRange(1), help="Search for the lambda that gives this mean K.")
@click.option(
    "--k",
    "k_choices",
    type=_COUNT,
    multiple=True,
    help="A choice of K. Repeatable.  [default: the table's, or 1, 2, 4, 8, 16]",
)
@click.option("--ternary/--float", default=True, help="The head's weights.")
@click.option("--hidden", type=click.IntRange(1, 2**16), default=128, help="The head's hidden width.")
@click.option("--steps", type=_COUNT, default=1000, help="Training steps for each head.")
@click.option("--gradient", type=click.Choice(["exact", "reinforce"]), default="exact")
@click.option("--clusters", type=_COUNT, default=8, help="REINFORCE's baselines; 1 is the scalar one.")
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="For the split and the training.")
@click.option(
    "--text",
    "texts",
    type=FILE,
    multiple=True,
    help="First collect TABLE from this text, continuing what it holds. Repeatable.",
)
@click.option(
    "--denoiser",
    metavar="MODEL",
    default="distilbert/distilbert-base-uncased",
    help="A masked language model: a folder, or a name to download.",
)
@click.option("--blocks", type=_COUNT, default=3000, help="Blocks to collect.")
@click.option("--context", type=_COUNT, default=24, help="Tokens before each block.")
@click.option(
    "--bfloat16", is_flag=True, help="Run the denoiser in bfloat16; faster where the hardware has it."
)
@text_table_options
@reported
def command(
    table: Path | None,
    output: Path,
    costs: tuple[float, ...],
    budget: float | None,
    k_choices: tuple[int, ...],
    ternary: bool,
    hidden: int,
    steps: int,
    gradient: str,
    clusters: int,
    seed: int,
    texts: tuple[Path, ...],
    denoiser: str,
    blocks: int,
    context: int,
    bfloat16: bool,
    decimal: str | None,
    encoding: str | None,
) -> object:
    """Train a K-head, which picks the number of denoising steps for each block of text.

    TABLE (NPZ, CSV or Parquet) holds each block's hidden state and its negative log-likelihood at each K.
    A head is trained for each lambda, and compared on held-out blocks with fixed K, a random mix, a
    confidence threshold and an oracle. With no TABLE, the head learns a synthetic task.
    """
    if table is None and (stray := _given(_NEED_A_TABLE)):
        raise click.UsageError(f"{stray[0]} needs a TABLE")
    if not texts and (stray := _given(_NEED_A_TEXT)):
        raise click.UsageError(f"{stray[0]} needs --text")
    if costs and budget is not None:
        raise click.UsageError("give --lambda or --budget, not both")
    if table and texts and table.suffix.lower() != ".npz":
        raise click.UsageError(f"a collected TABLE must end in .npz, unlike {table}")

    import torch

    from ternedge import khead
    from ternedge.cli import block_tables, khead_outputs
    from ternedge.cli.sources import Source
    from ternedge.khead.sweep import COSTS

    choices = tuple(sorted(set(k_choices)))
    config = khead.KHeadConfig(steps=steps, gradient=gradient, clusters=clusters, seed=seed)
    if table is None:
        require_apart({"the output": output}, {})
        head, diagnostic = khead.train_synthetic(ternary, hidden, seed, choices or khead.K_CHOICES, steps)
        return khead_outputs.write_synthetic(head, diagnostic, output)

    prices = sorted(set(costs or COSTS))
    paths = khead_outputs.SweepPaths.beside(output, prices if budget is None else [budget])
    read = {f"text {number}": text for number, text in enumerate(texts, 1)}
    require_apart(paths.by_role() | ({"TABLE": table} if texts else {}), read or {"TABLE": table})
    if texts:
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model = khead.Denoiser(denoiser, torch.bfloat16 if bfloat16 else torch.float32, device)
        khead.collect_table(
            texts, table, model, blocks=blocks, context=context, k_choices=choices or khead.K_CHOICES
        )
    logged = block_tables.read_block_table(Source(table, decimal, encoding), choices)
    sweep = khead.sweep_costs(
        logged, prices, budget=budget, ternary=ternary, hidden=hidden, config=config, progress=True
    )
    return khead_outputs.write_sweep(sweep, paths)

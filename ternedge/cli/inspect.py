"""`ternedge inspect`: what a file holds."""

from pathlib import Path

import click

from ternedge.cli.reporting import FILE, reported


@click.command("inspect")
@click.argument("model", type=FILE)
@reported
def command(model: Path) -> object:
    """List a model's layers, inputs, outputs and size.

    A layer that is not ternary comes with the reason. The last line says whether the outputs are exact.
    """
    from ternedge.graph.summaries import summarise_file

    return summarise_file(model)

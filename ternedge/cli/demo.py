"""`ternedge demo`: the whole product, with no argument and no download."""

import tempfile
from pathlib import Path

import click

from ternedge.cli.reporting import FILE, reported


@click.command("demo")
@click.option(
    "--keep", type=FILE, metavar="FOLDER", help="Leave the three models, and rows to try, in this folder."
)
@reported
def command(keep: Path | None) -> object:
    """Train, export, verify and time three small models.

    They are a classifier of real handwritten digits, the model of the Rust crate, and the K-head.
    """
    from ternedge.cli.showcase import run_showcase

    if keep:
        keep.mkdir(parents=True, exist_ok=True)
        return run_showcase(keep, kept=True)
    with tempfile.TemporaryDirectory(prefix="ternedge-") as folder:
        return run_showcase(Path(folder), kept=False)

"""Options that several commands share."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from ternedge.cli.reporting import FILE

_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def _together(*options: _Decorator) -> _Decorator:
    def add(command: Callable[..., Any]) -> Callable[..., Any]:
        for option in reversed(options):
            command = option(command)
        return command

    return add


text_table_options = _together(
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="A CSV file's decimal mark [default: detected].",
    ),
    click.option("--encoding", metavar="NAME", help="A CSV file's text encoding [default: detected]."),
)

conversion_options = _together(
    click.option(
        "--weights", type=FILE, help="Your model's state dict (safetensors or torch.save), or a checkpoint."
    ),
    click.option(
        "--activations",
        type=click.Choice(["int8", "ternary", "dynamic"]),
        default="int8",
        show_default=True,
        help="The codes between layers.",
    ),
    click.option(
        "--skip", multiple=True, metavar="PATTERN", help="Keep matching layers in float. Repeatable."
    ),
    click.option(
        "--eight-bit",
        multiple=True,
        metavar="PATTERN",
        help="Give matching layers 8-bit weights. Repeatable.",
    ),
)


def require_apart(written: Mapping[str, Path | None], read: Mapping[str, Path | None]) -> None:
    """Refuse, before any work, an output that has no folder or that would replace another of the files."""
    seen = {path.resolve(): role for role, path in read.items() if path}
    for role, path in written.items():
        if path is None:
            continue
        if (other := seen.setdefault(path.resolve(), role)) != role:
            raise click.UsageError(f"{role} and {other} are the same file, {path}")
        if path.is_dir() or not path.resolve().parent.is_dir():
            cause = "it is a folder" if path.is_dir() else f"there is no folder {path.parent}"
            raise click.ClickException(f"cannot write {path}: {cause}")

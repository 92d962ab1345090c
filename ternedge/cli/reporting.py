"""How every command answers: one report, drawn as text or as JSON, and an exit status."""

import dataclasses
import functools
import json
import math
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong, with status 1


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    CHECK_FAILED = 3


def reported(action: Callable[..., object]) -> Callable[..., Status]:
    """Give a command `--json`, and print the dataclass that it returns. A false `ok` in it exits with 3."""

    @click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
    @functools.wraps(action)
    def print_report(as_json: bool, **options: Any) -> Status:
        report = action(**options)
        click.echo(json.dumps(plain(report), indent=2) if as_json else str(report))
        return Status.DONE if getattr(report, "ok", True) else Status.CHECK_FAILED

    return print_report


def note(text: str) -> None:
    """Say something on the way. It goes to stderr, so that stdout holds the result alone."""
    click.echo(text, err=True)


def plain(value: Any) -> Any:
    """`value` in JSON's types. NaN and infinity, which JSON lacks, become null."""
    if dataclasses.is_dataclass(value):
        verdict = {"ok": value.ok} if hasattr(value, "ok") else {}
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return plain(verdict | fields)
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if hasattr(value, "tolist"):
        return plain(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value

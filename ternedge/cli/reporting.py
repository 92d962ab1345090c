"""How every command answers: one report, drawn as text or as JSON, and an exit status."""

import dataclasses
import functools
import json
import math
import os
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

FILE = click.Path(path_type=Path, readable=False)  # whoever opens it says what is wrong, with status 1
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class Status(IntEnum):
    DONE = 0
    FAILED = 1
    WRONG_USAGE = 2
    CHECK_FAILED = 3


def reported(action: Callable[..., object]) -> Callable[..., Status]:
    """Give a command `--json`, and print the dataclass that it returns. A false `ok` in it exits with 3."""

    @json_option
    @functools.wraps(action)
    def print_report(as_json: bool, **options: Any) -> Status:
        report = action(**options)
        if is_first_process():
            show(report, as_json)
        return Status.DONE if getattr(report, "ok", True) else Status.CHECK_FAILED

    return print_report


def show(report: object, as_json: bool) -> None:
    click.echo(json.dumps(plain(report), indent=2) if as_json else str(report))


def note(text: str) -> None:
    """Say something on the way. It goes to stderr, so that stdout holds the result alone."""
    if is_first_process():
        click.echo(text, err=True)


def is_first_process() -> bool:
    """Of the processes that torchrun starts, only the first prints and writes."""
    return "TORCHELASTIC_RUN_ID" not in os.environ or os.environ.get("RANK") == "0"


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

"""The `ternedge` command. Each subcommand is `command` in the module of its name, imported on use."""

import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import click

from ternedge.cli.reporting import Status
from ternedge.errors import TernedgeError, first_line, needing_extras

COMMANDS = ("demo", "train", "khead", "export", "run", "verify", "inspect", "bench")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ternedge.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        with needing_extras("this command"):
            return super().invoke(ctx)


@click.group("ternedge", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ternedge")
def _ternedge() -> None:
    """Train ternary networks, ship them as one ONNX file, and prove that it answers as torch does.

    \b
    Start with:   ternedge demo
    Exit status:  0 done, 1 could not do it, 2 wrong usage, 3 a check failed
    """


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command line and return its exit status."""
    # Asked to end, unwind as for Ctrl-C, so that no draft of a file stays behind.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = _ternedge.main(arguments, prog_name="ternedge", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Status.WRONG_USAGE
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "ternedge"
        return _fail(f"{error.format_message()} (see '{path} --help')", Status.WRONG_USAGE)
    except (TernedgeError, click.ClickException) as error:
        return _fail(str(error))
    except (click.Abort, KeyboardInterrupt):
        return _fail("interrupted")
    except MemoryError:
        return _fail("out of memory")
    except OSError as error:
        _drop_unwritable_output()
        if isinstance(error, BrokenPipeError):  # as in `| head`: the reader has all that it wants
            return Status.FAILED
        return _fail(f"{error.filename or 'the output'}: {error.strerror or first_line(error)}")
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
    return int(status or Status.DONE)


def _fail(message: str, status: Status = Status.FAILED) -> int:
    click.echo(f"ternedge: error: {' '.join(message.splitlines())}", err=True)
    return status


def _drop_unwritable_output() -> None:
    """Python flushes stdout again as it exits, and would report the same failure a second time."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

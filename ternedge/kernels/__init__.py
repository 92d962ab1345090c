"""The kernel generator, which runs when the wheel is built, and the place of the libraries that it makes."""

from pathlib import Path

FOLDER = Path(__file__).resolve().parent


def library_name(machine: str) -> str:
    return f"libternedge-linux-{machine}.so"

"""The one exception type that ternedge raises for anything a user can mend."""

from collections.abc import Iterator
from contextlib import contextmanager

_EXTRAS = {
    **dict.fromkeys(
        [
            "matplotlib",
            "onnx_ir",
            "onnxscript",
            "pyarrow",
            "safetensors",
            "scipy",
            "sklearn",
            "torch",
            "tqdm",
        ],
        "train",
    ),
    "transformers": "text",
}


class TernedgeError(Exception):
    """A failure whose message names the cause and, where there is one, the remedy."""


def first_line(error: BaseException) -> str:
    """The gist of another library's exception, short enough to quote inside ours."""
    return next((line.strip() for line in str(error).splitlines() if line.strip()), type(error).__name__)


@contextmanager
def needing_extras(feature: str) -> Iterator[None]:
    """Turn the failed import of an optional dependency into advice on what to install."""
    try:
        yield
    except ModuleNotFoundError as error:
        extra = _EXTRAS.get(str(error.name).partition(".")[0])
        if extra is None:
            raise
        raise TernedgeError(
            f"{feature} needs {error.name}, which the '{extra}' extra installs: "
            f"pip install '.[{extra}]' in a clone of ternedge"
        ) from error

"""The names that travel with a model, so that it can take a user's table and answer in their words."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Schema:
    """`columns` name the last axis of the input, and `labels` the last axis of the first output.

    A column listed in `categories` holds text, and the model takes the text's index in that list.
    """

    columns: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    target: str = ""
    labels: tuple[str, ...] = ()

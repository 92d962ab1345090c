"""The names that travel with a model, so that it can take a user's table and answer in their words."""

from dataclasses import dataclass, field

from ternedge.errors import TernedgeError


@dataclass(frozen=True)
class Schema:
    """`columns` name the last axis of the input, and `labels` the last axis of the first output.

    A column listed in `categories` holds text, and the model takes the text's index in that list.
    A column listed in `fill` may have missing cells, and the model takes that number for them.
    """

    columns: tuple[str, ...] = ()
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)
    target: str = ""
    labels: tuple[str, ...] = ()
    fill: dict[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        lists = {"columns": self.columns, "labels": self.labels}
        lists |= {f"categories of {name!r}": texts for name, texts in self.categories.items()}
        for title, names in lists.items():
            if isinstance(names, str) or not all(isinstance(name, str) for name in names):
                raise TernedgeError(f"the schema's {title} must be a sequence of strings")
            if title != "labels" and len(set(names)) != len(names):
                raise TernedgeError(f"the schema's {title} hold a name twice")
        if strays := {*self.categories, *self.fill} - set(self.columns):
            raise TernedgeError(f"the schema describes {min(strays)!r}, which is not among its columns")

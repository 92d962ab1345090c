"""Puts measured tables into the docs, between `<!-- NAME -->` and `<!-- /NAME -->`."""

import re
from collections.abc import Iterable, Sequence

from ternedge.files import replacing
from tools.cache import REPOSITORY


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]], left: int = 1) -> str:
    """The first `left` columns are text, and the others numbers."""
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, rule, *rows))


def fill_sections(page: str, sections: dict[str, str]) -> None:
    path = REPOSITORY / page
    text = path.read_text()
    for name, content in sections.items():
        found = re.search(rf"<!-- {name} -->\n(.*?)<!-- /{name} -->", text, re.S)
        if not found:
            raise LookupError(f"{page} has no section marked {name!r}")
        text = f"{text[: found.start(1)]}{content}\n{text[found.end(1) :]}"
    with replacing(path) as draft:
        draft.write_text(text)

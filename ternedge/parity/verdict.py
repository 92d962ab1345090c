"""What `verify` reports."""

from dataclasses import dataclass

from ternedge.parity.comparison import Comparison
from ternedge.tables import aligned


@dataclass(frozen=True)
class Verdict:
    """`first_divergence` names a layer. `problems` are failures that no comparison shows."""

    ok: bool
    comparisons: tuple[Comparison, ...] = ()
    first_divergence: str | None = None
    problems: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    def __str__(self) -> str:
        lines = []
        for heading in dict.fromkeys((item.inputs, item.against) for item in self.comparisons):
            rows = [("engine", "output", "rows", "differ", "decisions changed", "error", "allowed", "")]
            rows += [_row(item) for item in self.comparisons if (item.inputs, item.against) == heading]
            lines += ["{}, against {}".format(*heading), aligned(rows, "<<>>>>><"), ""]
        lines += [*(f"skipped: {note}" for note in self.skipped), *self.problems]
        if self.first_divergence:
            lines.append(f"first layer that diverges: {self.first_divergence}")
        if not self.ok:
            return "\n".join([*lines, "FAILED"])
        identical = not any(item.differing_rows for item in self.comparisons)
        return "\n".join([*lines, "ok: no bit differs" if identical else "ok: within tolerance"])


def _row(item: Comparison) -> tuple[str, str, str, str, str, str, str, str]:
    return (
        item.engine,
        item.output,
        f"{item.rows:,}",
        f"{item.differing_rows:,}",
        f"{item.changed_decisions:,}",
        f"{item.error:.2g}",
        f"{item.tolerance:g}",
        "ok" if item.ok else "FAILED",
    )

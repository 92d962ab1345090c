"""What `ternedge khead` writes: heads that are checked against torch, a table and two plots."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from ternedge.khead import AdaptiveKHead, synthetic_states
from ternedge.khead.diagnostic import Diagnostic
from ternedge.khead.report import SweepReport
from ternedge.khead.sweep import Sweep
from ternedge.nn.exporter import export
from ternedge.runtime.session import load

_SYNTHETIC_CHECKS = 100_000


@dataclass(frozen=True)
class ExportedHead:
    """`differing` counts the `states` on which the file and torch pick another K."""

    path: Path
    size: int
    states: int
    differing: int

    def __str__(self) -> str:
        same = f"{self.states - self.differing:,} of {self.states:,} states"
        return f"wrote {self.path}, {self.size:,} bytes: the same K as torch on {same}"


@dataclass(frozen=True)
class KHeadReport:
    result: Diagnostic | SweepReport
    heads: tuple[ExportedHead, ...]
    files: tuple[Path, ...] = ()

    @property
    def ok(self) -> bool:
        return not any(head.differing for head in self.heads)

    def __str__(self) -> str:
        return "\n".join(
            [f"{self.result}\n", *map(str, self.heads), *(f"wrote {path}" for path in self.files)]
        )


@dataclass(frozen=True)
class SweepPaths:
    heads: tuple[Path, ...]
    table: Path
    pareto: Path
    difficulty: Path

    @classmethod
    def beside(cls, output: Path, costs: Sequence[float]) -> "SweepPaths":
        """A single head is `output` itself; several carry their lambda in their names."""

        def sibling(ending: str) -> Path:
            return output.parent / f"{output.stem}-{ending}"

        heads = [sibling(f"{cost}{output.suffix}") for cost in costs] if len(costs) > 1 else [output]
        return cls(tuple(heads), sibling("sweep.csv"), sibling("pareto.png"), sibling("difficulty.png"))

    def by_role(self) -> dict[str, Path | None]:
        return {
            f"the output {path.name}": path
            for path in (*self.heads, self.table, self.pareto, self.difficulty)
        }


def write_synthetic(head: AdaptiveKHead, diagnostic: Diagnostic, path: Path) -> KHeadReport:
    states, _ = synthetic_states(_SYNTHETIC_CHECKS, levels=len(head.k_choices))
    picks = torch.tensor(head.k_choices)[head.exported_logits(states).argmax(-1)]
    return KHeadReport(diagnostic, (_export_checked(head, path, states, picks),))


def write_sweep(sweep: Sweep, paths: SweepPaths) -> KHeadReport:
    from ternedge.khead.plots import plot_difficulty, plot_pareto

    states = torch.tensor(sweep.held_out.hidden)
    heads = tuple(
        _export_checked(head, path, states, sweep.picks[cost])
        for (cost, head), path in zip(sweep.heads.items(), paths.heads, strict=True)
    )
    sweep.report.write_csv(paths.table)
    plot_pareto(sweep.report, paths.pareto)
    plot_difficulty(sweep.report, paths.difficulty)
    return KHeadReport(sweep.report, heads, (paths.table, paths.pareto, paths.difficulty))


def _export_checked(head: AdaptiveKHead, path: Path, states: Tensor, picks: Tensor) -> ExportedHead:
    export(head, path=path)
    _, k = load(path).run(states.numpy())
    return ExportedHead(path, path.stat().st_size, len(k), int((k != picks.numpy()).sum()))

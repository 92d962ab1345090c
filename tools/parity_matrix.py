"""Run the same files on every platform and compare the bits: `python -m tools.parity_matrix`.

Exits with 3 if any cell differs, or if a platform could not run.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ternedge.errors import first_line
from ternedge.parity.comparison import Tally
from tools.pages import fill_sections, markdown_table
from tools.parity.arrays import decode, encode
from tools.parity.cases import Case, make_cases
from tools.platforms import PLATFORMS, WEB_HOSTS, missing_for_web, run_node

NAMES = (*PLATFORMS, *WEB_HOSTS)
_CALLS = (slice(0, 1), slice(1, 8), slice(8, None))  # kernels take other paths for one row, a few and many


@dataclass(frozen=True)
class Outcome:
    ok: bool
    text: str


def why_missing(platform: str) -> str:
    return missing_for_web(platform) if platform in WEB_HOSTS else PLATFORMS[platform].missing


def run_platform(platform: str, cases: Sequence[Case]) -> dict[str, list[Outcome]]:
    """For each engine that the platform has, the outcome of each case."""
    job = [{"model": str(case.path), "calls": [_feed(case, rows) for rows in _CALLS]} for case in cases]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(job, file)
        file.flush()
        if platform in WEB_HOSTS:
            done = run_node("tools/web/worker.mjs", platform, file.name)
        else:
            done = PLATFORMS[platform].run(
                "-m", "tools.parity.worker", file.name, capture_output=True, text=True
            )
    if done.returncode:
        print(done.stderr, file=sys.stderr)
        return {"": [Outcome(False, f"exit status {done.returncode}")] * len(cases)}
    return {
        engine: [judge(case, answer) for case, answer in zip(cases, answers, strict=True)]
        for engine, answers in json.loads(done.stdout).items()
    }


def judge(case: Case, answer: list[list[dict]] | str) -> Outcome:
    """`answer` holds each call's outputs, or is the error that the platform raised."""
    if isinstance(answer, str):
        return Outcome(False, f"FAILED: {first_line(RuntimeError(answer))}")
    results = []
    for index, (spec, expected) in enumerate(zip(case.manifest.outputs, case.expected, strict=True)):
        tally = Tally(spec)
        tally.add(expected, np.concatenate([decode(outputs[index]) for outputs in answer]))
        results.append(tally.result(case.name, "", ""))
    worst = max(results, key=lambda result: (not result.ok, result.error))
    if not worst.ok:
        return Outcome(False, f"FAILED: {worst.differing_rows} of {worst.rows} rows, by {worst.error:.2g}")
    return Outcome(True, f"within {worst.error:.1e}" if worst.differing_rows else "same bits")


def _feed(case: Case, rows: slice) -> dict[str, dict]:
    return {spec.name: encode(x[rows]) for spec, x in zip(case.manifest.inputs, case.inputs, strict=True)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", nargs="+", choices=NAMES, default=NAMES)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--publish", action="store_true", help="write the table of docs/deployment.md")
    arguments = parser.parse_args()
    rows, ok = [], True
    with tempfile.TemporaryDirectory() as folder:
        cases = list(make_cases(Path(folder), arguments.rows, quick=False))
        for platform in arguments.platform:
            print(platform, why_missing(platform), file=sys.stderr)
            if why_missing(platform):
                rows.append((platform, "", *["skipped"] * len(cases)))
                ok = False
                continue
            for engine, outcomes in run_platform(platform, cases).items():
                rows.append((platform, engine, *(outcome.text for outcome in outcomes)))
                ok &= all(outcome.ok for outcome in outcomes)
    table = markdown_table(("platform", "engine", *(case.name for case in cases)), rows, left=2)
    print(table)
    if arguments.publish:
        fill_sections("docs/deployment.md", {"matrix": table})
    return 0 if ok else 3


if __name__ == "__main__":
    sys.exit(main())

"""`verify`: run a file every way there is, and compare with torch."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ternedge.errors import TernedgeError
from ternedge.files import PathLike
from ternedge.format.envelope import read_envelope
from ternedge.format.manifest import BATCH, Manifest
from ternedge.format.probes import probe_inputs, stored_part
from ternedge.graph.reading import ModelFile, parse_model
from ternedge.parity.comparison import Comparison, Tally
from ternedge.parity.divergence import first_inexact_layer, first_unequal_layer
from ternedge.parity.engines import Engine, absent_engines, engines_for
from ternedge.parity.interpreter import Feed, Interpreter
from ternedge.parity.recording import (
    Arrays,
    Finalized,
    as_arrays,
    batches,
    live_answers,
    read_recording,
    require_finalized,
)
from ternedge.parity.verdict import Verdict
from ternedge.runtime.inputs import bind
from ternedge.rust_compat import TernaryMLP

_CHANGED = "the file was changed or damaged after export: it does not match its digest"
_PROBES = "self-check probes"


@dataclass
class _Suite:
    """Inputs in batches, and what to expect of each: torch's answers, or else the first engine's."""

    name: str
    feeds: list[Feed]
    expected: list[Arrays] | None = None
    against: str = "torch"


def verify(
    path: PathLike, model: Any = None, inputs: Any = None, recording: PathLike | None = None
) -> Verdict:
    """Compare torch, the numpy reference, stock onnxruntime at each optimisation level, and our kernels.

    The file's own self-check always runs. `model` is the finalized module or the TernaryMLP;
    `inputs` is an array or a tuple of them; `recording` is a side file that `record` wrote.
    """
    mlp = model if isinstance(model, TernaryMLP) else None
    live = None if model is None or mlp else require_finalized(model)
    envelope = read_envelope(path)
    try:
        file = parse_model(envelope, path)
    except TernedgeError:
        if envelope.intact:
            raise
        return Verdict(False, problems=(_CHANGED,))
    if (changed := _changed_layer(file)) or not envelope.intact:  # nothing of such a file is run
        return Verdict(False, first_divergence=changed, problems=(_CHANGED,))
    del envelope
    manifest = file.manifest
    suites = [_suite(_PROBES, manifest, probe_inputs(manifest.self_check, manifest.inputs), live)]
    if inputs is not None:
        suites.append(_suite("given inputs", manifest, as_arrays(inputs), live))
    if recording is not None:
        recorded, answers = read_recording(recording)
        suites.append(_suite("recorded inputs", manifest, recorded, answers))
    if mlp and manifest.kind != "ternary_mlp":
        raise TernedgeError(f"{path} does not hold a TernaryMLP")
    return _judge(file, list(engines_for(file, os.fspath(path), mlp)), suites, live)


def _judge(file: ModelFile, engines: list[Engine], suites: list[_Suite], live: Finalized | None) -> Verdict:
    comparisons: list[Comparison] = []
    problems: list[str] = []
    culprits: list[str | None] = []
    for engine in engines:
        try:
            results, suspect = _examine(engine, suites, file.manifest, engine is engines[0])
            comparisons += results
            if engine.start is None:
                if live and suspect:
                    by_layer = live.layer_outputs(*suspect.values())
                    culprits.append(first_unequal_layer(file, Interpreter(file).values(suspect), by_layer))
            # A tolerance could hide a faulty layer, so there the two engines that users run are always probed.
            elif file.layers and (suspect or (file.manifest.inexact and engine.deployed)):
                culprits.append(first_inexact_layer(file, engine.start, suspect or suites[0].feeds[0]))
                if culprits[-1]:
                    problems.append(f"{engine.name}: layer {culprits[-1]} is not exact on equal input")
        except TernedgeError as error:
            problems.append(f"{engine.name}: {error}")
    ok = bool(comparisons) and all(item.ok for item in comparisons) and not problems
    return Verdict(
        ok, tuple(comparisons), next(filter(None, culprits), None), tuple(problems), absent_engines(file)
    )


def _examine(
    engine: Engine, suites: list[_Suite], manifest: Manifest, first: bool
) -> tuple[list[Comparison], Feed | None]:
    """The engine's comparisons and, if one failed, a batch on which it differed."""
    run, suspect = engine.prepare(), None
    results: list[Comparison] = []
    for suite in suites:
        found = [run(feed) for feed in suite.feeds]
        if first and suite.name == _PROBES:
            results += _against_stored(engine.name, manifest, found[0])
        if suite.expected is None:
            suite.expected, suite.against = found, engine.name
            continue
        for index, spec in enumerate(manifest.outputs):
            tally = Tally(spec)
            differing = [
                tally.add(wanted[index], got[index])
                for wanted, got in zip(suite.expected, found, strict=True)
            ]
            results.append(tally.result(suite.name, engine.name, suite.against))
            if not results[-1].ok:
                suspect = suspect or suite.feeds[int(np.argmax(differing))]
    return results, suspect


def _against_stored(engine: str, manifest: Manifest, outputs: Arrays) -> Iterator[Comparison]:
    if len(manifest.self_check.answers) != len(outputs):
        raise TernedgeError("the self-check does not hold an answer for each output")
    for spec, stored, output in zip(manifest.outputs, manifest.self_check.answers, outputs, strict=True):
        found = stored_part(output)
        if len(stored) != found.nbytes:
            raise TernedgeError(f"the self-check's answer for {spec.name!r} has the wrong size")
        tally = Tally(spec)
        tally.add(np.frombuffer(stored, found.dtype).reshape(found.shape), found)
        yield tally.result(_PROBES, engine, "torch's stored answers")


def _suite(name: str, manifest: Manifest, inputs: Arrays, torch: Finalized | Arrays | None) -> _Suite:
    feed = bind(manifest.inputs, inputs, {})
    arrays = list(feed.values())
    if not all(array.size for array in arrays):
        raise TernedgeError(f"the {name} have no rows, so there is nothing to compare")
    specs = (*manifest.inputs, *manifest.outputs)
    divisible = name != _PROBES and all(spec.shape[:1] == (BATCH,) for spec in specs)
    spans = [rows if divisible else ... for rows in batches(arrays, divisible)]
    feeds = [{key: array[rows] for key, array in feed.items()} for rows in spans]
    if torch is None:
        return _Suite(name, feeds)
    answers = torch if isinstance(torch, list) else live_answers(torch, arrays)
    lengths = {output.shape[:1] for output in answers}
    if len(answers) != len(manifest.outputs) or (divisible and lengths != {arrays[0].shape[:1]}):
        raise TernedgeError(f"torch's answers to the {name} do not have this file's outputs and rows")
    return _Suite(name, feeds, [[output[rows] for output in answers] for rows in spans])


def _changed_layer(file: ModelFile) -> str | None:
    """The first layer that no longer has its own digest."""
    digests = file.manifest.digests
    return next((name for name, layer in file.layers.items() if layer.digest() != digests.get(name)), None)

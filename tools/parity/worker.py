"""Runs on each Python platform: answers the job named by its argument, and prints JSON. It judges nothing."""

import json
import sys
from pathlib import Path

import onnxruntime

import ternedge as te
from ternedge.runtime.library import instruction_set
from tools.parity.arrays import decode, encode


def answer(model: str, calls: list[dict], kernels: bool) -> list[list[dict]] | str:
    try:
        session = te.load(model, kernels=kernels)
        results = [session.run(**{name: decode(entry) for name, entry in call.items()}) for call in calls]
    except te.TernedgeError as error:
        return str(error)
    return [[encode(y) for y in (result if isinstance(result, tuple) else [result])] for result in results]


if __name__ == "__main__":
    job = json.loads(Path(sys.argv[1]).read_text())
    engines = {f"onnxruntime {onnxruntime.__version__}": False}
    if chosen := instruction_set():
        engines[f"{chosen} kernels"] = True
    answers = {
        engine: [answer(**case, kernels=kernels) for case in job] for engine, kernels in engines.items()
    }
    print(json.dumps(answers))

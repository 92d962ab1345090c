"""`replay.py LIBRARY THREADS BUNDLE...` prints, as JSON, the outputs of each bundle that differ in any bit.

It needs only numpy and onnxruntime, so it runs on emulated devices and under valgrind.
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def open_session(model, library, threads=1):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library))
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # Each tensor in a heap block of its own, where valgrind sees a step past its end.
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    options.add_session_config_entry("session.use_device_allocator_for_initializers", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def differing(bundle, library, threads=1):
    with np.load(bundle) as arrays:
        session = open_session(arrays["model"].tobytes(), library, threads)
        answers = session.run(None, {given.name: arrays[given.name] for given in session.get_inputs()})
        wanted = {output.name: arrays[output.name] for output in session.get_outputs()}
    return [
        name
        for (name, expected), answer in zip(wanted.items(), answers, strict=True)
        if (answer.shape, answer.tobytes()) != (expected.shape, expected.tobytes())
    ]


if __name__ == "__main__":
    path, count, *bundles = sys.argv[1:]
    print(json.dumps({Path(bundle).stem: differing(bundle, path, int(count)) for bundle in bundles}))

"""A small file that declares something huge is refused before any of it is allocated."""

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from ternedge.format.envelope import MANIFEST_KEY
from ternedge.graph.writing import seal
from tools.cache import REPOSITORY

UNDER_A_CAP = """
import json, resource, sys, time
resource.setrlimit(resource.RLIMIT_AS, (10**9, 10**9))
import ternedge as te
readers = {"load": te.load, "summary": te.summary, "verify": lambda path: te.verify(path).ok}
for path in sys.argv[1:]:
    for name, read in readers.items():
        start = time.process_time()
        try:
            outcome = "accepted" if read(path) else "refused"
        except te.TernedgeError as error:
            outcome = "ran out of memory" if "alloc" in str(error) else "refused"
        print(json.dumps([path, name, outcome, time.process_time() - start]))
"""


def tensor(model):
    model.graph.initializer[0].dims[0] = 2**33


def fan_in(model):
    next(a for a in model.graph.node[0].attribute if a.name == "fan_in").i = 2**33


def sparse_tensor(model):
    values = numpy_helper.from_array(np.ones(1, np.float32), "sparse")
    indices = numpy_helper.from_array(np.zeros(1, np.int64), "indices")
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2**15, 2**14]))


def probe(model):
    entry = next(entry for entry in model.metadata_props if entry.key == MANIFEST_KEY)
    manifest = json.loads(entry.value)
    manifest["self_check"]["probes"][0]["shape"][0] = 2**33
    entry.value = json.dumps(manifest)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce the cap")
def test_they_are_refused_within_a_second_under_a_gigabyte(small_export, tmp_path):
    for inflate in (tensor, fan_in, sparse_tensor, probe):
        model = onnx.load(small_export[0])
        inflate(model)
        (tmp_path / f"{inflate.__name__}-unsealed").write_bytes(model.SerializeToString())
        (tmp_path / inflate.__name__).write_bytes(seal(model))
    command = [sys.executable, "-c", UNDER_A_CAP, *tmp_path.iterdir(), small_export[0]]
    done = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    others = {
        (path.rpartition("/")[2], reader): outcome
        for path, reader, outcome, _ in results
        if outcome != "refused"
    }
    # Only verify makes the probes.
    unharmed = [
        ("probe", "load"),
        ("probe", "summary"),
        *(("small.onnx", name) for name in ("load", "summary", "verify")),
    ]
    assert others == dict.fromkeys(unharmed, "accepted")
    assert max(seconds for *_, outcome, seconds in results if outcome == "refused") < 1

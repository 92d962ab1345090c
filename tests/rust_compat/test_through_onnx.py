import numpy as np

import ternedge as te
from tests.rust_compat.recordings import PROBE_THRESHOLD, assert_same, each_recording, read


@each_recording
def test_the_exported_file_gives_the_rusts_trits(path, tmp_path):
    given, expected = read(path)
    mlp = te.TernaryMLP(
        *(np.reshape(expected[f"{name}_trits"], np.shape(given[name])) for name in ("w1", "w2"))
    )
    te.export(mlp, path=tmp_path / "mlp.onnx", threshold=PROBE_THRESHOLD)
    for kernels in (True, False):
        trits, sums = te.load(tmp_path / "mlp.onnx", kernels=kernels).run(np.float32(given["probes"]))
        assert_same(trits, expected["probe_output_trits"])
        assert_same(sums, mlp.sums(given["probes"], PROBE_THRESHOLD))

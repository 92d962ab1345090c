import json

import numpy as np
from onnxruntime.datasets import get_example

from ternedge.cli import main


def test_bench_times_given_rows_against_another_file(small_export, tmp_path, capsys):
    file, _, rows = small_export
    np.save(tmp_path / "rows.npy", rows)
    options = f"--inputs {tmp_path}/rows.npy --against {file} --batch 4 --seconds 0.001 --no-twins --json"
    assert main(["bench", str(file), *options.split()]) == 0
    report = json.loads(capsys.readouterr().out)
    assert list(report["inputs"].values()) == [[4, 20]] and report["speedup"] is None
    assert report["entries"][-1]["name"] == f"against {file}"
    assert all(
        0 < e["median_seconds"] <= e["p99_seconds"] and e["load_seconds"] > 0 for e in report["entries"]
    )


def test_a_rival_with_other_inputs_is_named(small_export, capsys):
    assert main(["bench", str(small_export[0]), "--no-twins", "--against", get_example("sigmoid.onnx")]) == 1
    assert "sigmoid.onnx cannot run these inputs" in capsys.readouterr().err

import numpy as np
import pytest

from ternedge import TernedgeError
from ternedge.format.envelope import read_envelope
from ternedge.runtime.benchmarking import benchmark
from ternedge.runtime.calls import given_calls, synthetic_calls
from ternedge.runtime.footprint import measure_footprint
from ternedge.runtime.library import instruction_set

QUICK = {"seconds": 0.001, "footprints": False}


def test_the_speedup_is_over_the_fastest_quantized_twin(small_export):
    report = benchmark(small_export[0], batch=7, **QUICK)
    entries = {entry.name: entry for entry in report.entries}
    times = {name: entries[name].median_seconds for name in ("static int8", "dynamic int8", "4-bit", "2-bit")}
    ours = entries["ternedge"]
    assert report.best_stock == min(times, key=times.get)
    assert report.speedup == times[report.best_stock] / ours.median_seconds
    assert ours.rows_per_second == 7 / ours.median_seconds and list(report.inputs.values()) == [(7, 20)]
    assert ("ternedge, no library" in entries) == bool(instruction_set())
    assert [item.layer for item in report.layers] == ["first", "second", "last"]
    assert report.headline in str(report) and "float32" in entries


def test_calls_differ_and_given_rows_repeat(small_export):
    manifest, rows = read_envelope(small_export[0]).manifest, small_export[2][:5]
    (first,), (second,), *_ = synthetic_calls(manifest, 3)
    assert first.shape == (3, 20) and not np.array_equal(first, second)
    (first,), (second,), *_ = given_calls(manifest, [rows], 3)
    assert np.array_equal(np.concatenate([first, second]), rows[[0, 1, 2, 3, 4, 0]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"batch": 0}, "must be positive"),
        ({"batch": 10**12}, "the limit"),
        ({"threads": 0}, "threads"),
        ({"inputs": [np.zeros((0, 20), np.float32)]}, "no input rows"),
        ({"inputs": [np.zeros((2, 21), np.float32)]}, "shape"),
        ({"against": ["absent.onnx"]}, "absent.onnx"),
        ({"against": [__file__]}, "cannot load"),
    ],
)
def test_bad_requests_name_their_cause(small_export, options, message):
    with pytest.raises(TernedgeError, match=message):
        benchmark(small_export[0], twins=False, **QUICK, **options)


def test_the_footprint_counts_what_a_run_allocates(small_export):
    rows = np.zeros((400_000, 20), np.float32)
    found = measure_footprint(small_export[0], "bodies", 1, [rows])
    if found.peak_bytes is None:
        pytest.skip("this system has no /proc")
    assert found.peak_bytes >= found.resident_bytes > 0 and found.peak_bytes > 400_000 * 16 * 4

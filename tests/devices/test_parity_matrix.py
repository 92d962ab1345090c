import numpy as np
import pytest

from tools.parity.arrays import encode
from tools.parity_matrix import NAMES, judge, run_platform, why_missing

# Emulation is slow, so the tests take one CPU of each architecture.
QUICK = [name for name in NAMES if name not in ("cortex-a72", "cortex-a76", "nehalem")]


@pytest.mark.parametrize("platform", QUICK)
def test_every_engine_gives_torchs_bits(platform, cases):
    if reason := why_missing(platform):
        pytest.skip(reason)
    engines = run_platform(platform, list(cases.values()))
    assert engines
    for engine, outcomes in engines.items():
        for name, outcome in zip(cases, outcomes, strict=True):
            assert outcome.ok and (name == "transformer" or outcome.text == "same bits"), (
                engine,
                name,
                outcome,
            )


def test_one_changed_bit_fails_a_cell(cases):
    case = cases["residual CNN"]
    (answer,) = (output.copy() for output in case.expected)
    assert judge(case, [[encode(answer)]]).ok
    answer.view(np.uint32)[5, 2] ^= 1
    assert judge(case, [[encode(answer)]]).text.startswith("FAILED: 1 of 40 rows")
    assert not judge(case, "it would not load").ok

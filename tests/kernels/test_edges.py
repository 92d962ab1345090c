"""Every kernel of every instruction set, bit for bit against the reference."""

import json
import platform
from pathlib import Path

import pytest

import ternedge as te
from ternedge.kernels import FOLDER, library_name
from ternedge.kernels.entry import SETTING
from ternedge.kernels.instruction_sets import INSTRUCTION_SETS
from ternedge.runtime.library import instruction_set
from tests.kernels.replay import differing
from tests.kernels.stand_ins import build_with_stand_ins
from tools.platforms import PLATFORMS

EMULATED = {"avx2": "haswell", "dotprod": "cortex-a76", "neon": "cortex-a53"}


def runs_here(name, monkeypatch):
    monkeypatch.setenv(SETTING, name)
    try:
        return instruction_set() == name
    except te.TernedgeError:
        return False


def failures(bundles, library, threads):
    return {each.stem: found for each in bundles if (found := differing(each, library, threads))}


@pytest.mark.parametrize("isa", INSTRUCTION_SETS, ids=lambda isa: isa.name)
def test_every_edge_is_exact(isa, bundles, monkeypatch):
    if runs_here(isa.name, monkeypatch):
        for threads in (1, 3):
            assert not failures(bundles, te.kernel_library(), threads)
        return
    if isa.name not in EMULATED:
        pytest.skip(f"this CPU lacks {isa.name}, and qemu does not emulate it")
    device = PLATFORMS[EMULATED[isa.name]]
    if device.missing:
        pytest.skip(device.missing)
    script, library = Path(__file__).with_name("replay.py"), FOLDER / library_name(isa.machine)
    report = device.run(script, library, 2, *bundles, capture_output=True, text=True, check=True)
    assert json.loads(report.stdout) == {each.stem: [] for each in bundles}


@pytest.mark.parametrize("name", ["avx512", "avx512-zen"])
def test_the_avx512_loops_are_exact_with_stand_in_instructions(name, bundles, tmp_path, monkeypatch):
    if platform.machine() != "x86_64" or not runs_here("avx2", monkeypatch) or runs_here(name, monkeypatch):
        pytest.skip("needs AVX2, and adds nothing where the real instructions run")
    assert not failures(bundles, build_with_stand_ins(name, tmp_path, monkeypatch), 2)

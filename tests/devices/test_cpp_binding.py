"""The C++ program of docs/deployment.md, against an onnxruntime that is not Python's."""

import re
import subprocess

import numpy as np
import pytest

import ternedge as te
from ternedge.runtime.library import find_library
from tools.cache import REPOSITORY
from tools.platforms import find_missing
from tools.provision import CPP

MODEL = REPOSITORY / "models/digits.onnx"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if reason := find_missing(("c++",), (CPP,)):
        pytest.skip(reason)
    source = re.search(r"```cpp\n(.*?)```", (REPOSITORY / "docs/deployment.md").read_text(), re.S)[1]
    prefix, program = CPP.folder / "env", tmp_path_factory.mktemp("cpp") / "read_digit"
    headers = next(prefix.glob("include/**/onnxruntime_cxx_api.h")).parent
    linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lonnxruntime"]
    command = ["c++", "-std=c++17", "-x", "c++", "-", f"-I{headers}", *linking, "-o", program]
    subprocess.run(command, input=source, text=True, check=True)
    return program


@pytest.mark.parametrize("kernels", [False, True])
def test_it_prints_pythons_bits(program, kernels):
    if kernels and not find_library():
        pytest.skip("there is no kernel library for this platform")
    pixels = np.random.default_rng(0).integers(0, 17, (1, 64)).astype(np.float32)
    command = [program, MODEL, *[find_library()] * kernels]
    done = subprocess.run(
        command, input=" ".join(map(str, pixels[0])), text=True, capture_output=True, check=True
    )
    assert np.array_equal(np.array([done.stdout.split()], np.float32), te.load(MODEL).run(pixels))

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from ternedge.cli import COMMANDS

DIGITS = Path(__file__).parents[2] / "models" / "digits.onnx"
BASE_INSTALL = """
import sys
sys.modules.update(dict.fromkeys("torch sklearn safetensors tqdm matplotlib pyarrow scipy".split()))
from ternedge.cli import main
print(*(main(line.split()) for line in sys.argv[1:]))
"""
IMPORTS = """
import os, sys, ternedge.cli
ternedge.cli.main(sys.argv[1:])
print(os.environ["ORT_DISABLE_TELEMETRY"], *sys.modules)
"""


def start(*arguments, **streams):
    command = [sys.executable, "-m", "ternedge", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **streams)


@pytest.fixture
def many_rows(tmp_path):
    np.save(tmp_path / "rows.npy", np.zeros((50_000, 64), np.float32))
    return tmp_path / "rows.npy"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_json(ternedge, name):
    assert f"\n  {name} " in ternedge("--help").out
    assert "--json" in ternedge(name, "--help").out


@pytest.mark.parametrize("arguments", [["nonsense"], ["run"], ["inspect", "a.onnx", "--colour"]])
def test_wrong_usage_is_one_line_and_status_2(ternedge, arguments):
    (line,) = ternedge(*arguments, status=2).err.splitlines()
    assert line.endswith("--help')")


@pytest.mark.parametrize(
    "command", [["inspect"], ["verify"], ["run", "rows.npy"]], ids=lambda words: words[0]
)
@pytest.mark.parametrize("content", [None, b"", b"a,b\n1,2\n", "truncated"])
def test_a_file_that_is_not_ours_is_one_line_and_status_1(ternedge, command, content):
    if content is not None:
        Path("odd.onnx").write_bytes(DIGITS.read_bytes()[:5000] if content == "truncated" else content)
    (line,) = ternedge(command[0], "odd.onnx", *command[1:], status=1).err.splitlines()
    assert "odd.onnx" in line


def test_inspect(ternedge):
    assert "exact: the same bits" in ternedge("inspect", DIGITS).out
    report = json.loads(ternedge("inspect", DIGITS, "--json").out)
    assert [layer["name"] for layer in report["layers"]][:3] == ["hidden1", "hidden2", "output"]


def test_the_base_install_runs_and_says_what_the_rest_needs(plants):
    works = [
        "--help",
        "run plants.onnx plants.csv",
        "verify plants.onnx --recording answers.npz",
        "inspect plants.onnx",
    ]
    needs = [
        "demo",
        "train plants.csv -o new.onnx",
        "export answers.npz -o new.onnx",
        "run plants.onnx x.parquet",
    ]
    (plants.model.parent / "x.parquet").touch()
    command = [sys.executable, "-c", BASE_INSTALL, *works, *needs]
    done = subprocess.run(command, cwd=plants.model.parent, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "0 0 0 0 1 1 1 1"
    assert [line.count("pip install '.[train]'") for line in done.stderr.splitlines()] == [1] * len(needs)


def test_running_arrays_imports_little_and_turns_telemetry_off(many_rows):
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    np.save(many_rows, np.zeros((1, 64), np.float32))
    out = subprocess.check_output(
        [sys.executable, "-c", IMPORTS, "run", DIGITS, many_rows], env=environment, text=True
    )
    telemetry_off, *modules = out.splitlines()[-1].split()
    assert telemetry_off == "1" and "onnxruntime" in modules
    assert not {"torch", "onnx", "clevercsv", "chardet", "pyarrow"} & set(modules)


def test_a_closed_pipe_ends_quietly(many_rows):
    with start("run", DIGITS, many_rows, "--scores", stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_is_one_line(many_rows, ending):
    # A test run in the background would hand down its deafness to Ctrl-C.
    hearing = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("run", DIGITS, many_rows, "--scores", stdout=subprocess.PIPE, **hearing) as process:
        process.stdout.readline()
        process.send_signal(ending)
        assert (process.communicate()[1].strip(), process.returncode) == ("ternedge: error: interrupted", 1)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_printing_to_a_full_disk_is_one_line(many_rows):
    with Path("/dev/full").open("w") as full, start("run", DIGITS, many_rows, stdout=full) as process:
        assert process.stderr.read() == "ternedge: error: the output: No space left on device\n"
        assert process.wait() == 1

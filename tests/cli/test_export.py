import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import ternedge as te
from tests.cli.nets import Gated
from tests.rust_compat.recordings import FILES, PROBE_THRESHOLD, assert_same, read

OWN = ("export", "--model", "tests.cli.nets:Gated", "--example", "rows.npz", "-o", "new.onnx", "--weights")


@pytest.fixture
def rust(ternedge):
    """A recording of the Rust trainer, whose flat matrices are saved as trits and as latents."""
    given, expected = read(next(path for path in FILES if path.stem == "odd_sizes"))
    Path("trits.json").write_text(json.dumps({name: expected[f"{name}_trits"] for name in ("w1", "w2")}))
    np.savez(
        "latents.npz",
        **{f"{w}_latent": np.reshape(expected[f"{w}_latent"], np.shape(given[w])) for w in ("w1", "w2")},
    )
    np.save("probes.npy", given["probes"])
    return len(given["w2"]), expected


def test_trits_and_latents_from_the_rust_program_give_one_file_with_its_answers(ternedge, rust):
    hidden, expected = rust
    threshold = ("--threshold", PROBE_THRESHOLD)
    ternedge("export", "trits.json", "--hidden", hidden, *threshold, "-o", "a.onnx")
    ternedge(
        "export", "latents.npz", *threshold, "-o", "b.onnx", "--example", "probes.npy", "--record", "r.npz"
    )
    assert Path("a.onnx").read_bytes() == Path("b.onnx").read_bytes()
    ternedge("verify", "a.onnx", "--recording", "r.npz")
    ternedge("run", "a.onnx", "probes.npy", "-o", "out.npy")
    assert_same(np.load("out.npy"), expected["probe_output_trits"])


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "name what to export"),
        (["trits.json"], 1, "give the hidden width with --hidden"),
        (["trits.json", "--hidden", 1000], 1, "does not divide"),
        (["probes.npy"], 1, "must hold the arrays w1 and w2"),
        (["trits.json", "--skip", "w1"], 2, "--skip needs --model"),
        (["--model", "a:b", "--threshold", 0], 2, "--threshold does not go with --model"),
        (["--model", "a:b"], 2, "--model needs --example"),
    ],
)
def test_mistakes(ternedge, rust, arguments, status, message):
    assert message in ternedge("export", *arguments, "-o", "new.onnx", status=status).err


def test_float_weights_are_not_rounded_unasked(ternedge):
    np.savez("rows.npz", x=np.random.default_rng(0).normal(size=(9, 8)), gate=np.ones((9, 8)))
    safetensors.torch.save_file(Gated().state_dict(), "float.safetensors")
    assert "ternedge train DATA" in ternedge(*OWN, "float.safetensors", status=1).err
    ternedge(*OWN, "float.safetensors", "--as-is")
    assert [spec.name for spec in te.load("new.onnx").manifest.inputs] == ["x", "gate"]


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("mark"),)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        ({"body.weight": LeavesAMark()}, "could run code"),
        ([1, 2], "must hold a state dict"),
        ({"body.weight": torch.ones(32, 8)}, "they lack 'body.bias'"),
        ({"body.weight": torch.ones(3, 8)}, "size mismatch for body.weight"),
    ],
)
def test_bad_weights_are_refused_and_run_no_code(ternedge, stored, message):
    torch.save(stored, "weights.pt")
    assert message in ternedge(*OWN, "weights.pt", status=1).err
    assert not Path("mark").exists()


def test_killing_an_export_as_it_writes_leaves_the_old_file(rust):
    Path("new.onnx").write_text("old")
    with subprocess.Popen(
        [sys.executable, "-m", "ternedge", "export", "latents.npz", "-o", "new.onnx"]
    ) as process:
        while process.poll() is None and not list(Path().glob(".new.*")):
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -9 and Path("new.onnx").read_text() == "old"

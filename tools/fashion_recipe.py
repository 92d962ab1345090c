"""Train a Fashion-MNIST model, and score the exported file on the 10,000 test images.

python -m tools.fashion_recipe FOLDER mlp float stock int8 ternary tuned --seeds 0 1 2 --out runs
"""

import argparse
import copy
import json
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from onnxruntime.quantization import QuantType, quantize_static
from safetensors.torch import load_file, save_file

import ternedge as te
from ternedge.parity.engines import OPTIMISATION_LEVELS
from ternedge.runtime.session import open_session
from ternedge.runtime.twins import CalibrationReader
from tools.architectures import export_float, fashion_cnn, fashion_mlp
from tools.fashion_data import read_split

MODELS = {"mlp": (fashion_mlp, (784,), 10), "cnn": (fashion_cnn, (1, 28, 28), 3)}
# Chosen on 10,000 training images that were held out. Any other run takes fit's defaults.
SETTINGS = {
    ("cnn", "float"): {"learning_rate": 5e-3},
    ("cnn", "int8"): {"learning_rate": 1.2e-2, "optimizer": "muon", "ease_in": 0.6},
    ("cnn", "tuned"): {"learning_rate": 6e-3, "optimizer": "muon", "ease_in": 0.8, "teacher_share": 0.15},
}
# "stock" (onnxruntime's static int8) and "tuned" start from the float model of the same seed.
MODES = ("float", "stock", "int8", "ternary", "tuned")


def accuracy(run, x: torch.Tensor, y: torch.Tensor) -> float:
    with torch.no_grad():
        guesses = np.concatenate([np.asarray(run(batch)).argmax(1) for batch in x.split(256)])
    return round(100 * float(np.mean(guesses == y.numpy())), 2)


def differing_rows(file: Path, frozen: torch.nn.Module, x: torch.Tensor) -> int:
    """Against the finalized model: every optimisation level and our kernels, at batch 1, 7 and 256."""
    expected = torch.cat([frozen(batch) for batch in x.split(256)]).numpy().view(np.uint32)
    sessions = [open_session(str(file), level=level) for level in OPTIMISATION_LEVELS.values()]
    sessions.append(open_session(str(file), library=te.kernel_library()))
    differs = np.zeros(len(x), bool)
    for session in sessions:
        for size in (1, 7, 256):
            found = np.concatenate(
                [session.run(None, {"input": batch.numpy()})[0] for batch in x.split(size)]
            )
            differs |= (found.view(np.uint32) != expected).any(axis=1)
    return int(differs.sum())


def stock_int8(model: torch.nn.Module, calibration: torch.Tensor, test: tuple) -> dict:
    """With 7-bit weights, as onnxruntime's sums of 8-bit ones saturate on CPUs without VNNI."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        export_float(model, (calibration[:2],), file)
        reader = CalibrationReader(["input"], [[calibration.numpy()]])
        quantize_static(
            file, file, reader, per_channel=True, reduce_range=True, activation_type=QuantType.QUInt8
        )
        session = open_session(str(file))
        score = accuracy(lambda batch: session.run(None, {"input": batch.numpy()})[0], *test)
        return {"accuracy": score, "bytes": file.stat().st_size}


def run(name: str, mode: str, seed: int, train: tuple, test: tuple, out: Path, parity: bool) -> dict:
    factory, _, epochs = MODELS[name]
    torch.manual_seed(seed)
    model, teacher = factory().to(memory_format=torch.channels_last), None
    float_weights, file = out / f"{name}-float-{seed}.safetensors", out / f"{name}-{mode}-{seed}.onnx"
    result: dict = {"model": name, "mode": mode, "seed": seed}
    if mode in ("stock", "tuned"):
        model.load_state_dict(load_file(float_weights))
        teacher = copy.deepcopy(model)
    if mode == "stock":
        return result | stock_int8(model.eval(), train[0][:1024], test)
    if mode != "float":
        te.ternarize(model, "ternary" if mode == "ternary" else "int8")
    start = time.process_time()
    te.fit(model, train, epochs=epochs, seed=seed, teacher=teacher, **SETTINGS.get((name, mode), {}))
    result["cpu_seconds_an_epoch"] = round((time.process_time() - start) / epochs, 2)
    result["trained"] = accuracy(model, *test)
    if mode == "float":
        save_file({key: tensor.contiguous() for key, tensor in model.state_dict().items()}, float_weights)
        return result | {"accuracy": result["trained"], "bytes": float_weights.stat().st_size}
    frozen = te.finalize(model, train[0][:8])
    size, session = te.export(frozen, train[0][:8], file).file_bytes, te.load(file)
    result |= {"accuracy": accuracy(lambda batch: session.run(batch.numpy()), *test), "bytes": size}
    return result | ({"differing_rows": differing_rows(file, frozen, test[0])} if parity else {})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the four gzipped IDX files")
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("modes", choices=MODES, nargs="+")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--parity", action="store_true", help="compare all bits on the test set, for the first seed"
    )
    parser.add_argument("--out", type=Path, required=True, help="a folder for the models and results.jsonl")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    train, test = (read_split(options.folder, split, MODELS[options.model][1]) for split in ("train", "t10k"))
    for mode in options.modes:
        scores = []
        for seed in options.seeds:
            result = run(options.model, mode, seed, train, test, options.out, options.parity and not scores)
            scores.append(result["accuracy"])
            print(result, flush=True)
            with (options.out / "results.jsonl").open("a") as results:
                print(json.dumps(result), file=results)
        print(f"{options.model} {mode}: mean accuracy {np.mean(scores):.2f}%", flush=True)


if __name__ == "__main__":
    main()

"""Score `ternedge train` on scikit-learn's tables as raw CSV, beside float MLPs of the same size.

python tools/table_accuracy.py [--seeds 5] [--tables wine ...]

Each seed holds out another 30% of the rows. Ternary scores come from `ternedge run` on the exported file.
"""

import argparse
import contextlib
import csv
import io
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, r2_score
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import ternedge as te
from ternedge.cli import main
from ternedge.tables import aligned
from ternedge.training.table_mlp import make_table_mlp, table_settings

HIDDEN = (128, 128)
TABLES = {
    "breast-cancer": datasets.load_breast_cancer,
    "wine": datasets.load_wine,
    "iris": datasets.load_iris,
    "diabetes": partial(datasets.load_diabetes, scaled=False),
}
DISTORTIONS = {
    "as published": lambda x, random: x,
    "scaled": lambda x, random: (scale(x) + 1000) * 10.0 ** random.integers(-9, 10, x.shape[1]),
    "skewed": lambda x, random: np.exp(2 * scale(x)),
    "outliers": lambda x, random: np.where(
        random.random(x.shape) < 0.01, x * random.choice([-1e3, 1e3], x.shape), x
    ),
}


def ternary(x, y, new, seed):
    with tempfile.TemporaryDirectory() as folder:
        rows, new_rows, model = (str(Path(folder, name)) for name in ("rows.csv", "new.csv", "model.onnx"))
        names = [f"column {index}" for index in range(x.shape[1])]
        for path, table in (
            (rows, [[*names, "y"], *np.c_[x, y].tolist()]),
            (new_rows, [names, *new.tolist()]),
        ):
            with Path(path).open("w", newline="") as file:
                csv.writer(file).writerows(table)
        command_output("train", rows, "-o", model, "--validation", "0", "--seed", str(seed), "--quiet")
        return np.array(command_output("run", model, new_rows).split(), float)


def command_output(*arguments):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if main(arguments):
            raise SystemExit(f"failed: ternedge {' '.join(arguments)}")
    return printed.getvalue()


def float_twin(x, y, new, seed):
    """The same network, scaling and settings, never made ternary."""
    torch.manual_seed(seed)
    classes = y.dtype.kind == "i"
    model = make_table_mlp(torch.tensor(x).float(), y.max() + 1 if classes else 1, HIDDEN)
    te.fit(model, (x, y if classes else scale(y)), seed=seed, progress=False, **table_settings(len(x)))
    output = model(torch.tensor(new)).detach().numpy()
    return output.argmax(1) if classes else output[:, 0] * y.std() + y.mean()


def scikit_learn(x, y, new, seed):
    settings = {"hidden_layer_sizes": HIDDEN, "alpha": 1, "random_state": seed}
    regressor = TransformedTargetRegressor(MLPRegressor(**settings), transformer=StandardScaler())
    network = MLPClassifier(**settings) if y.dtype.kind == "i" else regressor
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(StandardScaler(), network).fit(x, y).predict(new)


def score(method, x, y, distortion, seed):
    """Accuracy in per cent, or R squared times 100."""
    random = np.random.default_rng(seed)
    tested, trained = np.split(random.permutation(len(x)), [int(0.3 * len(x))])
    x = distortion(x, random)
    metric = accuracy_score if y.dtype.kind == "i" else r2_score
    return 100 * metric(y[tested], method(x[trained], y[trained], x[tested], seed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    options = parser.parse_args()
    lines = [("table", "columns", "ternedge", "float twin, clean", "difference", "scikit-learn")]
    for name in options.tables:
        x, y = TABLES[name](return_X_y=True)
        seeds = range(options.seeds)
        twin = np.array([score(float_twin, x, y, DISTORTIONS["as published"], seed) for seed in seeds])
        for label, distortion in DISTORTIONS.items():
            ours, theirs = (
                np.array([score(method, x, y, distortion, seed) for seed in seeds])
                for method in (ternary, scikit_learn)
            )
            gap = f"{(ours - twin).mean():+.1f} +- {(ours - twin).std(ddof=1) / len(seeds) ** 0.5:.1f}"
            lines.append(
                (name, label, f"{ours.mean():.1f}", f"{twin.mean():.1f}", gap, f"{theirs.mean():.1f}")
            )
    print(aligned(lines, "<<>>>>"))

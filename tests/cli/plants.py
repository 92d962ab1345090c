"""A made-up table with columns in very different units, one of text, and awkward labels."""

import csv

import numpy as np

HEADER = ["Größe", "weight", "soil", "kind"]
LABELS = ["007", "=1+1", "café"]


def plant_rows(count, seed=0):
    """The header and `count` rows. Plants in sand are of the third kind, and size tells the others apart."""
    random = np.random.default_rng(seed)
    rows = [HEADER]
    for kind in random.integers(3, size=count):
        size = 1e-4 * (random.uniform(1, 2) + 2 * (kind if kind < 2 else random.integers(2)))
        soil = "sand" if kind == 2 else random.choice(["clay", "löss"])
        rows.append([f"{size:.8f}", f"{1e4 * random.lognormal(0, 2):.2f}", str(soil), LABELS[kind]])
    return rows


def write_table(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return path

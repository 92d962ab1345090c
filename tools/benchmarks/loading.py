"""Load time and memory of a model of 67 million weights, with and without the library, beside its twins."""

from dataclasses import dataclass

from ternedge.runtime.bench_report import BODIES, OURS
from ternedge.runtime.footprint import Footprint, measure_footprint
from ternedge.runtime.twins import FLOAT
from tools.benchmarks.model_files import our_path, stock_files
from tools.benchmarks.workloads import LARGE

MOST_BITS = 5  # of resident memory a weight, with the library


@dataclass(frozen=True)
class Load:
    name: str
    weights: int
    file_bytes: int
    footprint: Footprint

    @property
    def bits(self) -> float:
        return 8 * (self.footprint.resident_bytes or float("nan")) / self.weights


def measure_loads() -> list[Load]:
    """The quickest of three processes each, so that the file is in the page cache."""
    stock, ours = stock_files(LARGE), our_path(LARGE, "int8")
    sources = {OURS: (ours, "kernels"), BODIES: (ours, "bodies")}
    sources |= {
        name: (path, "stock") for name, path in stock.files.items() if name == FLOAT or "int8" in name
    }
    loads = []
    for name, (path, loader) in sources.items():
        tries = [measure_footprint(path, loader, 1, LARGE.sample(1, 0)) for _ in range(3)]
        loads.append(Load(name, stock.weights, path.stat().st_size, min(tries, key=lambda f: f.load_seconds)))
    return loads

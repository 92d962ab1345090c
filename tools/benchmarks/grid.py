"""Times one workload's cells: our files against float32 and every stock quantization, in the same turns."""

from collections.abc import Iterator
from dataclasses import dataclass

from ternedge.runtime.calls import count_variants
from ternedge.runtime.runners import load_runner
from ternedge.runtime.timing import race
from ternedge.runtime.twins import FLOAT, STATIC
from tools.benchmarks.limits import Limit, least_time
from tools.benchmarks.model_files import our_path, stock_files
from tools.benchmarks.workloads import Workload

MOST_BODY_TIME = 1.2  # without the library, as a multiple of stock static int8


@dataclass(frozen=True)
class Cell:
    """Times are median seconds a call. `bodies` is ours without the library."""

    workload: str
    mode: str
    batch: int
    threads: int
    ours: float
    stock: dict[str, float]
    floor: float
    aim: float
    limit: Limit | None
    bodies: float | None

    @property
    def best_stock(self) -> str:
        return min(self.stock.keys() - {FLOAT}, key=self.stock.__getitem__)

    @property
    def ratio(self) -> float:
        return self.stock[self.best_stock] / self.ours

    @property
    def float_ratio(self) -> float:
        return self.stock[FLOAT] / self.ours

    @property
    def body_time(self) -> float | None:
        return None if self.bodies is None else self.bodies / self.stock[STATIC]

    @property
    def verdict(self) -> str:
        return "MISSED" if self.ratio < self.floor else "floor" if self.ratio < self.aim else "aim"


def time_cells(workload: Workload, seconds: float, all_bodies: bool) -> Iterator[Cell]:
    stock = stock_files(workload)
    files = {mode: our_path(workload, mode) for mode in workload.modes}
    for threads in workload.threads:
        runners = {name: load_runner(path, "stock", threads) for name, path in stock.files.items()}
        runners |= {mode: load_runner(path, "kernels", threads) for mode, path in files.items()}
        for batch in workload.batches:
            bodies = {
                f"{mode} bodies": load_runner(path, "bodies", threads)
                for mode, path in files.items()
                if all_bodies or (threads == 1 and (mode, batch) in workload.body_cells)
            }
            values = workload.sample(batch, 0)[0].size
            inputs = [workload.sample(batch, seed) for seed in range(count_variants(values))]
            times = {
                name: latency.median for name, latency in race(runners | bodies, inputs, seconds).items()
            }
            for mode in files:
                yield Cell(
                    *(workload.name, mode, batch, threads, times[mode]),
                    {name: times[name] for name in stock.files},
                    *workload.target(mode, batch, threads),
                    least_time(stock.weights, stock.products * values, mode) if threads == 1 else None,
                    times.get(f"{mode} bodies"),
                )

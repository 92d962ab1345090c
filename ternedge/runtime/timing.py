"""Times several runners side by side, so that whatever slows the machine slows them alike."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

Arrays = Sequence[np.ndarray]
Runner = Callable[..., object]

_ROUNDS = 5


@dataclass(frozen=True)
class Latency:
    """Seconds a call."""

    median: float
    p99: float
    calls: int


def race(runners: Mapping[str, Runner], inputs: Sequence[Arrays], seconds: float) -> dict[str, Latency]:
    """Give each runner about `seconds` of `runner(*arrays)` calls, in turns, and at least one call a turn.

    The calls go round `inputs`: given one input, the branch predictor would learn where its zeros are.
    """
    turn = seconds / _ROUNDS
    feed = cycle(inputs)
    # A first call allocates and plans, so it says only whether calls are long.
    first = {name: _time_calls(runner, feed, 0)[0] for name, runner in runners.items()}
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(_ROUNDS):
        for name, runner in runners.items():
            _await_idle_threads()
            if min(times[name], default=first[name]) < turn:
                _time_calls(runner, feed, turn / 4)  # the caches hold the last runner's weights
            times[name] += _time_calls(runner, feed, turn)
    return {
        name: Latency(float(np.median(calls)), float(np.percentile(calls, 99)), len(calls))
        for name, calls in times.items()
    }


def _time_calls(runner: Runner, feed: Iterator[Arrays], seconds: float) -> list[float]:
    times = []
    clock = time.perf_counter
    deadline = clock() + seconds
    for arrays in feed:
        start = clock()
        runner(*arrays)
        end = clock()
        times.append(end - start)
        if end >= deadline:
            break
    return times


def _await_idle_threads() -> None:
    """A session's workers spin for a while after a run, on the cores that the next session needs."""
    for _ in range(40):
        before = time.process_time()
        time.sleep(0.005)
        if time.process_time() - before < 0.001:
            return


def format_seconds(seconds: float) -> str:
    unit, size = next((pair for pair in (("s", 1), ("ms", 1e-3)) if seconds >= pair[1]), ("us", 1e-6))
    return f"{seconds / size:.{2 if seconds < 10 * size else 1 if seconds < 100 * size else 0}f} {unit}"

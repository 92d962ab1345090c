from itertools import pairwise
from types import SimpleNamespace

import pytest

from ternedge.runtime import timing


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when a runner says so."""
    state = SimpleNamespace(now=0.0)
    fake = SimpleNamespace(perf_counter=lambda: state.now, process_time=lambda: 0, sleep=lambda _: None)
    monkeypatch.setattr(timing, "time", fake)
    return state


def test_runners_take_turns_and_go_round_the_inputs(clock):
    log = []

    def runner(name, seconds):
        def run(x):
            log.append((name, x))
            clock.now += seconds

        return run

    found = timing.race({"quick": runner("quick", 0.001), "slow": runner("slow", 3)}, [[0], [1], [2]], 0.5)
    assert found["quick"].median == pytest.approx(0.001) and found["slow"].median == pytest.approx(3)
    assert 495 <= found["quick"].calls <= 505 and found["slow"].calls == 5
    assert sum(before[0] != after[0] for before, after in pairwise(log)) == 11
    assert [x for _, x in log] == [call % 3 for call in range(len(log))]


def test_rare_stalls_show_in_p99_alone(clock):
    def run(stalls):
        clock.now += 0.01 if stalls else 0.001

    (found,) = timing.race({"": run}, [[call == 7] for call in range(20)], 1).values()
    assert (found.median, found.p99) == pytest.approx((0.001, 0.01))


@pytest.mark.parametrize(("seconds", "text"), [(4.2e-6, "4.20 us"), (0.0123, "12.3 ms"), (120, "120 s")])
def test_three_digits_are_shown(seconds, text):
    assert timing.format_seconds(seconds) == text

"""Runs attempts in a forked process with capped time and memory, so that a crash or a hang is an outcome."""

import os
import resource
import signal
import traceback
from collections.abc import Callable, Mapping

from ternedge.errors import TernedgeError
from ternedge.runtime.footprint import memory_bytes

ACCEPTED, REFUSED = "accepted", "refused"
_CPU_SECONDS = 20
_MORE_MEMORY = 2**30


def attempt_each(attempts: Mapping[str, Callable[[], str | None]]) -> dict[str, str]:
    """Each attempt's outcome: ACCEPTED, REFUSED for a TernedgeError, or else what went wrong."""
    outcomes: dict[str, str] = {}
    while waiting := [name for name in attempts if name not in outcomes]:
        source, sink = os.pipe()
        child = os.fork()
        if not child:
            try:
                _cap_resources()
                for name in waiting:
                    os.write(sink, ascii(_outcome(attempts[name]))[1:-1].encode() + b"\n")
            finally:
                os._exit(0)
        os.close(sink)
        with os.fdopen(source) as pipe:
            lines = pipe.read().splitlines()
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes |= zip(waiting, lines, strict=False)
        if len(lines) < len(waiting):
            hung = -status in (signal.SIGXCPU, signal.SIGALRM)
            outcomes[waiting[len(lines)]] = "hang" if hung else f"crash with status {status}"
    return outcomes


def _cap_resources() -> None:
    memory = (memory_bytes("VmSize") or 0) + _MORE_MEMORY
    resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    resource.setrlimit(resource.RLIMIT_CPU, (_CPU_SECONDS, _CPU_SECONDS + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.alarm(15 * _CPU_SECONDS)  # a deadlock uses no CPU


def _outcome(attempt: Callable[[], str | None]) -> str:
    try:
        return attempt() or ACCEPTED
    except TernedgeError:
        return REFUSED
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        place = next((frame for frame in reversed(frames) if "/ternedge/" in frame.filename), frames[-1])
        return f"{type(error).__name__} at {place.filename}:{place.lineno}: {str(error)[:100]}"

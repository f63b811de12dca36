import time
from collections.abc import Callable
from statistics import median


def seconds(work: Callable[[], object], times: int = 1) -> float:
    """The median."""
    durations = []
    for _ in range(times):
        started = time.perf_counter()
        work()
        durations.append(time.perf_counter() - started)
    return median(durations)

import time
from collections.abc import Callable
from statistics import median


def median_seconds(
    contenders: dict[str, Callable[[], object]],
    rounds: int = 5,
    clock: Callable[[], float] = time.perf_counter,
    pause: float = 0,
) -> dict[str, float]:
    """Time the contenders in turns, so that all meet the same drift. The first round warms up.

    A ``pause`` lets the threads of the one before stop spinning.
    """
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            time.sleep(pause)
            start = clock()
            work()
            times[name].append(clock() - start)
    return {name: median(values[1:]) for name, values in times.items()}

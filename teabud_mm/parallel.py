"""Work on many photos at once. Pillow and OpenCV release the GIL, so threads suffice."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from tqdm import tqdm

MAX_THREADS = 16
Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Those that this process may run on, which in a container may be few of the machine's."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_THREADS)


def map_in_threads(
    work: Callable[[Item], Result], items: Sequence[Item], title: str, threads: int | None = None
) -> list[Result]:
    """Shows progress on a terminal. An error or Ctrl-C drops the work that has not begun."""
    pool = ThreadPoolExecutor(threads or usable_cores())
    try:
        return list(tqdm(pool.map(work, items), title, len(items), delay=2, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)

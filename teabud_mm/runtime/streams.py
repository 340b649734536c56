"""Iterators that work ahead in threads. Closing one stops its threads and closes its input."""

import threading
import weakref
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
STOP_SECONDS = 3  # A dead camera can block a read for much longer.


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Generator[Result, None, None]:
    """Map in parallel. An item is taken only when fewer than ``ahead`` results are outstanding."""
    room = threading.Semaphore(ahead - 1)
    futures: SimpleQueue[Future | None] = SimpleQueue()
    pool = ThreadPoolExecutor(threads)

    def submit(item: Item) -> None:
        futures.put(pool.submit(work, item))
        room.acquire()

    with pool, _drained(items, submit, futures.put, room.release):
        while future := futures.get():
            result = future.result()
            room.release()
            yield result


def newest(items: Iterable[Item]) -> Generator[Item, None, None]:
    """Read ``items`` in a thread, and yield only the newest each time the caller asks."""
    changed = threading.Condition()
    waiting: dict[str, Any] = {}

    def offer(**news: Any) -> None:
        with changed:
            waiting.update(news)
            changed.notify()

    with _drained(items, lambda item: offer(item=item), lambda end: offer(end=end)):
        while True:
            with changed:
                changed.wait_for(lambda: waiting)
                if "item" not in waiting:
                    break
                item = waiting.pop("item")
            yield item
    if waiting["end"]:
        waiting["end"].result()


@contextmanager
def _drained(
    items: Iterable[Item],
    take: Callable[[Item], None],
    finish: Callable[[Future | None], None],
    wake: Callable[[], None] = lambda: None,
) -> Iterator[None]:
    """A thread hands each item to ``take``, and then None or its failure to ``finish``."""
    stopped = threading.Event()

    def drain() -> None:
        failure: Future | None = None
        try:
            for item in items:
                take(item)
                if stopped.is_set():
                    break
        except Exception as error:
            failure = Future()
            failure.set_exception(error)
        finally:
            if isinstance(items, Generator):
                items.close()
            finish(failure)

    def stop() -> None:
        stopped.set()
        wake()
        thread.join(STOP_SECONDS)

    thread = threading.Thread(target=drain, daemon=True)
    thread.start()
    # This also runs at exit, when a thread that is still inside OpenCV would abort the process.
    stop_once = weakref.finalize(thread, stop)
    try:
        yield
    finally:
        stop_once()

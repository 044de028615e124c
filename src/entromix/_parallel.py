"""Runs independent tasks on threads or on the caller's executor, with results in task order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

TASK_CYCLES = 3e7
"""Work per task: enough to hide the cost of handing it out, and far below a second."""


def thread_count() -> int:
    """`ENTROMIX_THREADS`, or else the number of cores that this process may use."""
    setting = os.environ.get("ENTROMIX_THREADS")
    if not setting:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return cores or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise ValueError(f"ENTROMIX_THREADS must be a positive whole number, not {setting!r}.")
    return int(setting)


def run_tasks(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    executor: Any = None,
) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task, in order."""
    if executor is not None:
        yield from _in_order((executor.submit(function, shared, task) for task in tasks), 256)
    elif (threads := min(len(tasks), thread_count())) <= 1:
        yield from (function(shared, task) for task in tasks)
    else:
        # A pool that outlived the call would hang in a forked child.
        with serial_blas(), ThreadPoolExecutor(threads) as pool:
            futures = (pool.submit(function, shared, task) for task in tasks)
            yield from _in_order(futures, 8 * threads)


def _in_order(futures: Iterable[Future[Result]], window: int) -> Iterator[Result]:
    """Keep `window` tasks in flight, and cancel them on Ctrl-C or an error."""
    pending: deque[Future[Result]] = deque()
    try:
        for future in futures:
            pending.append(future)
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


class _SerialBlas:
    """Holds BLAS to one thread while any caller asks, since its idle threads spin on our cores.

    The setting is process-wide, so overlapping callers are counted.
    """

    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    @contextmanager
    def __call__(self, needed: bool = True) -> Iterator[None]:
        if not needed:  # small products never start BLAS threads
            yield
            return
        with self._lock:
            if self._users == 0:
                self._limit = _controller().limit(limits=1, user_api="blas")
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if self._users == 0:
                    self._limit.restore_original_limits()


@cache
def _controller() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


serial_blas = _SerialBlas()

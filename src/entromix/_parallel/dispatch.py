"""Keeps an executor's workers busy, in calls long enough to be worth sending."""

import math
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from queue import SimpleQueue
from typing import Any

from entromix._parallel.routes import Route, route_to
from entromix._parallel.threads import one_core

_CALLS_PER_THREAD = 2  # one runs while the next travels
_CENSUS_SECONDS = 1.0


def call_seconds(threads: int) -> float:
    """How long a batch should take.

    One client serves all threads, at a few milliseconds a call, so more threads get longer calls.
    The limit is for Ctrl-C, which leaves a running batch to finish.
    """
    return min(max(0.02 * threads, 0.25), 2.0)


def in_batches(
    function: Callable[[Any, Any], Any], shared: Any, tasks: Sequence[Any], executor: Any
) -> Iterator[Any]:
    """Yield `function(shared, task)` in order. Batches follow the clock; results never do."""
    if not len(tasks):
        return
    route = route_to(executor)
    crew, held = _Crew(route), route.share(shared, len(tasks))
    seconds, timed = 0.0, 0

    def batches() -> Iterator[Callable[[Any], Any]]:
        start = 0
        while start < len(tasks):
            threads = crew.threads()
            # Batches shrink towards the end, so that the workers finish together.
            fair = (len(tasks) - start) / (_CALLS_PER_THREAD * threads)
            size = max(1, round(min(fair, call_seconds(threads) * timed / max(seconds, 1e-9))))
            yield partial(_run_batch, function, start, tasks[start : start + size])
            start += size

    early: dict[int, list[Any]] = {}
    due = 0
    with closing(crew.run(batches(), held)) as finished:
        for start, results, elapsed in finished:
            early[start], seconds, timed = results, seconds + elapsed, timed + len(results)
            while due in early:
                results = early.pop(due)
                due += len(results)
                yield from results


def one_by_one(function: Callable[[Any], Any], jobs: Iterable[Any], executor: Any) -> Iterator[Any]:
    """Yield `function(job)` in the order of finishing."""
    route = route_to(executor)
    return _Crew(route).run(
        (partial(_run_job, function, job) for job in jobs), route.share(None, 0)
    )


def _run_batch(
    function: Callable[[Any, Any], Any], start: int, tasks: Sequence[Any], shared: Any
) -> tuple[int, list[Any], float]:
    with one_core():
        began = time.perf_counter()
        return start, [function(shared, task) for task in tasks], time.perf_counter() - began


def _run_job(function: Callable[[Any], Any], job: Any, _: None) -> Any:
    with one_core():
        return function(job)


class _Crew:
    """The workers behind a route, which may come and go."""

    def __init__(self, route: Route) -> None:
        self.route, self._threads, self._counted = route, 0, -math.inf

    def threads(self) -> int:
        if time.monotonic() > self._counted + _CENSUS_SECONDS:
            self._threads, self._counted = self.route.threads(), time.monotonic()
        return self._threads

    def run(self, calls: Iterator[Callable[[Any], Any]], held: Any) -> Generator[Any, None, None]:
        """Yield each `call(shared)` as it finishes. Ctrl-C or an error cancels the others."""
        running: set[Any] = set()
        finished: SimpleQueue[Any] = SimpleQueue()
        try:
            while True:
                has_room = len(running) < _CALLS_PER_THREAD * self.threads()
                if has_room and (call := next(calls, None)):
                    running.add(future := self.route.submit(call, held))
                    future.add_done_callback(finished.put)
                    if finished.empty():  # else take a result first: drawing a call may be slow
                        continue
                if not running:
                    return
                # A failed call is cancelled too, or Dask would keep its data for good.
                result = (future := finished.get()).result()
                running.remove(future)
                yield result
        finally:
            self.route.cancel(list(running))

"""Runs independent tasks on threads or on the caller's executor."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from entromix._parallel.threads import on_threads, serial_blas, thread_count

__all__ = ["TASK_CYCLES", "as_finished", "run_tasks", "serial_blas", "thread_count"]

Shared = TypeVar("Shared")
Task = TypeVar("Task")
Result = TypeVar("Result")

TASK_CYCLES = 3e7
"""Work per task: enough to hide the cost of handing it out, and far below a second."""


def run_tasks(
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Sequence[Task],
    executor: Any = None,
) -> Iterator[Result]:
    """Yield `function(shared, task)` for each task, in order.

    A large `shared` reaches each worker once, and serves later calls for as long as it lives (for
    a tuple, its members). A task keeps to one core, even if it runs tasks of its own.
    """
    if executor is None:
        return on_threads(partial(function, shared), tasks)
    from entromix._parallel.dispatch import in_batches

    return in_batches(function, shared, tasks, executor)


def as_finished(
    function: Callable[[Task], Result], jobs: Iterable[Task], executor: Any = None
) -> Iterator[Result]:
    """Yield `function(job)` for long jobs that carry their own data, each as soon as it is done.

    Jobs are drawn only as workers have room. With no executor they run in turn, each on all cores.
    """
    if executor is None:
        return map(function, jobs)
    from entromix._parallel.dispatch import one_by_one

    return one_by_one(function, jobs, executor)

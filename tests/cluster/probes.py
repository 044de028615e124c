"""Tasks that report on the worker that runs them. Worker processes import this module."""

import os
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_info

import entromix as em
from entromix._parallel import run_tasks, thread_count
from entromix._progress import Progress

POINTS = np.random.default_rng(0).normal(size=(3000, 5))


def integral(**keywords):
    return em.entropy(em.smooth(POINTS, 0.5), tol=1.5e-3, rng=7, **keywords)


def sweep(**keywords):
    return em.smoothed.sweep(POINTS[:500, :3], [0.5, 1, 2], rng=7, **keywords).to_dict()


class Cargo:
    """Large data that notes, in a file, each process in which it is unpacked."""

    def __init__(self, log, size):
        self.log, self.values = log, np.arange(size)

    def __setstate__(self, state):
        vars(self).update(state)
        with open(self.log, "a") as log:
            print(os.getpid(), file=log)

    def arrivals(self):
        return sorted(map(int, Path(self.log).read_text().split()))


def look_up(shared, index):
    time.sleep(0.005)
    return int(shared[0].values[index]), os.getpid()


def cores(_, __):
    nested = set(run_tasks(lambda *_: thread_count(), None, range(4)))
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return nested | blas


def touch(folder, number):
    time.sleep(0.02)
    (folder / str(number)).touch()


class Tripwire(Progress):
    """Runs `action` as the task numbered `count` comes back."""

    def __init__(self, count, action):
        super().__init__(False)
        self.left, self.action = count, action

    def advance(self, work):
        self.left -= 1
        if self.left == 0:
            self.action()

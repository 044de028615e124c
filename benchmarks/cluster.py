"""What it costs to send work to Dask, and a projection from that of how far a run would scale.

The cluster is two worker processes on loopback. Nothing here is measured on more than one machine.
"""

import math
import multiprocessing
import pickle
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor

import numpy as np
from common import point_sets, report, timed
from distributed import Client, LocalCluster

import entromix as em
from entromix._files.store import fingerprint
from entromix._parallel import as_finished, run_tasks
from entromix._parallel.dispatch import call_seconds
from entromix._parallel.threads import one_core

WORKERS = 2
PROJECTED_THREADS = (8, 32, 128, 512)
NETWORK_BYTES_PER_SECOND = 125e6  # assumed: one gigabit a second
PLANE_CELLS = 5 * 1000  # layers × epochs


class Rehearsal(Executor):
    """Runs a job on one core, and times its tasks round by round and all that lies between them."""

    _max_workers = 10**6  # so many that each task is a call of its own

    def __init__(self, job):
        self.rounds, self.shared, start = [], None, time.perf_counter()
        job(self)
        self.seconds = time.perf_counter() - start

    def submit(self, call, shared):
        future, (first, _, seconds) = Future(), (result := call(shared))
        if first == 0:
            self.rounds.append([])
        self.rounds[-1].append(seconds)
        self.shared = shared
        future.set_result(result)
        return future

    def projected(self, threads, call, latency, per_byte):
        """The time on a cluster: the client's own work, the data's journey, and each round."""
        total = self.seconds - sum(map(sum, self.rounds))
        # Up to the scheduler, down to one worker, and from it to the others, of 16 threads each.
        total += len(pickle.dumps(self.shared)) * per_byte * (1 + math.ceil(threads / 16))
        for tasks in self.rounds:
            # Single tasks open a round and shrinking batches close it, a few for each thread.
            calls = min(len(tasks), sum(tasks) / call_seconds(threads) + 6 * threads)
            total += 2 * latency + max(sum(tasks) / threads, max(tasks), calls * call)
        return total


def dask_costs(client):
    """Seconds for a call in a stream of them, for one alone, and for each byte of large data."""
    call = timed(lambda: list(as_finished(abs, range(300), client)))[0] / 300
    latency = timed(lambda: list(as_finished(abs, [0], client)), repeats=10)[0]
    batched = timed(lambda: list(run_tasks(max, 0, range(20_000), client)))[0] / 20_000
    sending = timed(lambda: list(as_finished(len, [np.ones(4_000_000)], client)))[0]
    report("Dask: one empty call, there and back", latency)
    report("Dask: each empty call of a stream", call)
    report("Dask: each of 20,000 empty tasks, batched", batched)
    report("Dask: 32 MB to a worker", sending)
    return call, latency, max(sending / 32e6, 1 / NETWORK_BYTES_PER_SECOND)


def main(seed):
    sets = point_sets(seed)
    points, sigma = sets["64-wide ReLU"]
    layer, probe = sets["12-wide tanh"]
    layer = layer[:4096].astype(np.float32)

    def integral(executor, tol=5e-3):
        return em.entropy(em.smooth(points, sigma), tol=tol, rng=seed, executor=executor)

    def cell():
        for labels in None, layer[:, 0] > 0:
            em.smoothed.information(layer, probe, labels=labels, rng=seed)

    seconds, expected = timed(lambda: integral(None), repeats=1)
    report("10,000 × 64 to ±0.005: threads", seconds)
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, dashboard_address=None, **loopback
        ) as cluster,
        Client(cluster) as client,
        ProcessPoolExecutor(WORKERS, multiprocessing.get_context("spawn")) as pool,
    ):
        for name, executor in ("a process pool", pool), ("Dask", client):
            seconds, found = timed(lambda executor=executor: integral(executor), repeats=1)
            assert found == expected
            report(f"10,000 × 64 to ±0.005: {name}", seconds)
        call, latency, per_byte = dask_costs(client)

    # A plane is limited by its one client, which hashes and sends every layer.
    with one_core():
        cell_seconds = timed(cell)[0]
    feeding = call + timed(lambda: fingerprint(layer))[0] + layer.nbytes * per_byte
    report("One cell of a plane, 4,096 × 12, on one core", cell_seconds)
    long = Rehearsal(lambda executor: integral(executor, 2e-3))
    report("10,000 × 64 to ±0.002, on one core", long.seconds)
    print("\nProjection, not measured: speed-up over one core, on a gigabit network.\n")
    print(f"| Threads | 10,000 × 64 to ±0.002 | A plane of {PLANE_CELLS:,} cells |\n|---|---|---|")
    for threads in PROJECTED_THREADS:
        gain = long.seconds / long.projected(threads, call, latency, per_byte)
        plane = cell_seconds + PLANE_CELLS * max(cell_seconds / threads, feeding)
        print(f"| {threads} | {gain:.1f}× | {PLANE_CELLS * cell_seconds / plane:.0f}× |")
    print(f"\nOne client can feed about {cell_seconds / feeding:.0f} threads with such cells.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 0)

"""Threads, a process pool and a real Dask cluster give one answer, and are used sparingly."""

import gc
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import time
from concurrent.futures import Executor, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from itertools import count

import numpy as np
import pytest
from cluster import probes
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import entromix as em
from entromix._parallel import as_finished, run_tasks


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "dashboard": False},
            silence_logs=50,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def pool():
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        yield pool


@pytest.fixture(params=["pool", "client"])
def executor(request):
    return request.getfixturevalue(request.param)


def soon(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def planar(**keywords):
    m = em.Mixture.laplace(probes.POINTS[:5, :2], scale=0.5)
    return em.entropy(m, method="quadrature", **keywords)


def gridded(**keywords):
    return em.entropy(em.smooth(probes.POINTS[:, :2], 0.05), **keywords)


@pytest.mark.parametrize("job", [probes.integral, probes.sweep, planar, gridded])
def test_one_seed_gives_one_answer(executor, job):
    assert job(executor=executor) == job()


def test_large_data_reaches_each_worker_once_in_all_rounds(executor, tmp_path):
    cargo, workers = probes.Cargo(tmp_path / "log", 1_500_000), set()  # above Dask's 10 MB
    for start in 0, 50, 100:
        tasks = range(start, start + 50)
        values, pids = zip(*run_tasks(probes.look_up, (cargo,), tasks, executor), strict=True)
        assert values == tuple(tasks)
        workers |= set(pids)
        if isinstance(executor, Client):  # its memory manager drops the copies that seem idle
            executor.amm.run_once()
            time.sleep(0.1)
    assert cargo.arrivals() == sorted(workers)


def test_data_changed_in_place_is_sent_again(executor, tmp_path):
    cargo = probes.Cargo(tmp_path / "log", 10_000)
    for value in 5, 6:
        cargo.values[0] = value
        assert next(run_tasks(probes.look_up, (cargo,), [0], executor))[0] == value


def test_a_task_keeps_to_one_core(executor):
    assert list(run_tasks(probes.cores, None, range(3), executor)) == [{1}] * 3


def test_a_task_on_a_thread_keeps_to_one_core(monkeypatch):
    monkeypatch.setenv("ENTROMIX_THREADS", "4")
    assert list(run_tasks(probes.cores, None, range(3))) == [{1}] * 3


def test_an_interrupt_cancels_what_has_not_started(executor, tmp_path):
    results = run_tasks(probes.touch, tmp_path, range(2000), executor)
    next(results)
    with pytest.raises(KeyboardInterrupt):
        results.throw(KeyboardInterrupt)
    assert list(run_tasks(pow, 2, range(8), executor)) == [2**i for i in range(8)]
    assert len(list(tmp_path.iterdir())) < 100


def test_a_task_s_error_reaches_the_caller(executor):
    with pytest.raises(ZeroDivisionError):
        list(run_tasks(divmod, 1, [2, 1, 0, 3], executor))


def test_jobs_are_drawn_only_as_workers_have_room(executor):
    jobs = count()
    with closing(as_finished(abs, jobs, executor)) as results:
        assert next(results) < 4
    assert next(jobs) <= 4


def test_a_pool_leaves_no_file_behind(pool, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    seen = []
    probes.integral(
        executor=pool, progress=probes.Tripwire(1, lambda: seen.extend(tmp_path.iterdir()))
    )
    assert len(seen) == 1
    assert not list(tmp_path.iterdir())


def test_dask_is_left_empty(client):
    gc.collect()  # earlier tests' tracebacks hold futures
    probes.integral(executor=client)
    planar(executor=client)
    assert soon(lambda: not client.cluster.scheduler.tasks)


def test_every_dask_worker_takes_part_and_a_large_job_arrives(client, tmp_path):
    shared = (probes.Cargo(tmp_path / "log", 100_000),)
    assert len({pid for _, pid in run_tasks(probes.look_up, shared, range(4), client)}) == 2
    assert list(as_finished(np.sum, [np.ones(1_500_000)], client)) == [1_500_000]


def test_the_plane_is_the_same_on_a_cluster(client, rows):
    line = "epoch*.npz --labels y.npy --sigma 0.3,0.6"
    assert rows(f"{line} --store far --scheduler {client.scheduler.address}") == rows(line)


def test_a_cluster_with_another_version_is_refused(client, run, monkeypatch):
    monkeypatch.setattr("entromix._cli.cluster.__version__", "99")
    status, _, err = run(f"epoch1.npz --sigma 1 --scheduler {client.scheduler.address}")
    assert status == 1
    assert f"need entromix 99, but one has {em.__version__}" in err


def test_killing_every_worker_part_way_changes_nothing(client):
    pids = set(client.run(os.getpid).values())
    killer = probes.Tripwire(2, lambda: [os.kill(pid, signal.SIGKILL) for pid in pids])
    assert probes.integral(executor=client, progress=killer) == probes.integral()
    assert killer.left < -4
    client.wait_for_workers(2)
    assert not pids & set(client.run(os.getpid).values())


class Counting(Executor):
    """An executor of no kind that the library knows."""

    _max_workers = 2

    def __init__(self, pool):
        self.pool, self.calls = pool, 0

    def submit(self, function, *arguments):
        self.calls += 1
        return self.pool.submit(function, *arguments)


@given(st.lists(st.integers(), max_size=200))
def test_results_keep_their_order(numbers):
    with ThreadPoolExecutor(3) as threads:
        assert list(run_tasks(max, 0, numbers, threads)) == [max(0, x) for x in numbers]


def test_small_tasks_travel_in_batches():
    with ThreadPoolExecutor(2) as threads:
        executor = Counting(threads)
        assert list(run_tasks(max, 0, range(10_000), executor)) == list(range(10_000))
    assert executor.calls < 200


def test_what_is_wrong_with_a_scheduler_is_one_line(run, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        line = f"epoch1.npz --sigma 1 --scheduler {address}"
        refused = f"error: no Dask scheduler answers at {address}: Connection refused\n"
        assert run(line) == (1, "", refused)
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert run(line)[2] == "error: --scheduler needs Dask: pip install 'dask[distributed]'\n"
    assert "takes HOST:PORT" in run("epoch1.npz --sigma 1 --scheduler 127.0.0.1")[2]

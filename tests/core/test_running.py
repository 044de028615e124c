"""Threads, processes, interruption, memory and start-up."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import entromix as em
from entromix._integration import Probe
from entromix._parallel import run_tasks

POINTS = np.random.default_rng(0).normal(size=(2000, 5))


def job(**keywords):
    return em.entropy(em.smooth(POINTS, 0.5), tol=3e-3, rng=7, **keywords)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=True
    )


def test_one_seed_gives_one_result_however_it_runs(monkeypatch):
    expected, blas = job(), threadpool_info()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: job(), range(8))) == [expected] * 8
        assert job(executor=pool) == expected
    assert threadpool_info() == blas
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert job(executor=pool) == expected
    for threads in "1", "5":
        monkeypatch.setenv("ENTROMIX_THREADS", threads)
        assert job() == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_gets_the_same_result():
    python("""
import os, numpy as np, entromix as em
m = em.smooth(np.random.default_rng(0).normal(size=(2000, 5)), 0.5)
job = lambda: em.entropy(m, tol=3e-3, rng=7)
expected = job()
if os.fork() == 0:
    os._exit(job() != expected)
assert os.wait()[1] == 0
""")


def test_an_install_with_nowhere_to_cache_gets_the_same_result(tmp_path):
    package = tmp_path / "entromix"
    shutil.copytree(Path(em.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    # Files in place of the folders, since permissions do not stop root.
    for blocked in (
        package / "_kernels/__pycache__",
        package / "_pairs/__pycache__",
        tmp_path / "home",
    ):
        blocked.touch()
    np.save(tmp_path / "points.npy", POINTS)
    code = f"""
import numpy as np, entromix as em
assert em.__file__.startswith({str(package)!r})
print(em.entropy(em.smooth(np.load({str(tmp_path / "points.npy")!r}), 0.5), tol=3e-3, rng=7).value)
"""
    home = dict.fromkeys(["HOME", "XDG_CACHE_HOME"], str(tmp_path / "home"))
    assert float(python(code, PYTHONPATH=str(tmp_path), **home).stdout) == job().value


def test_an_interrupt_cancels_the_waiting_tasks(monkeypatch):
    monkeypatch.setenv("ENTROMIX_THREADS", "2")
    started = []

    def task(_, number):
        started.append(number)
        if number == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(run_tasks(task, None, range(10_000)))
    assert len(started) < 100


def test_no_square_array_is_held():
    m = em.smooth(np.random.default_rng(0).normal(size=(20_000, 5)), 0.5)
    em.entropy(m, tol=0.02, rng=0)
    tracemalloc.start()
    em.entropy(m, tol=0.02, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 / 10


def test_the_bar_goes_to_standard_error(capsys):
    job(progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "100%" in err


def test_a_small_job_imports_nothing_heavy():
    code = "import sys, entromix as em; em.entropy(em.smooth([0, 1], 1)); print(*sys.modules)"
    heavy = {"numba", "scipy.stats", "torch", "jax", "matplotlib", "rich", "sklearn", "ot"}
    assert not heavy & set(python(code).stdout.split())


def test_threads_do_not_wait_for_each_other_inside_a_probe():
    both_inside = threading.Barrier(2, timeout=60)
    density = SimpleNamespace(log_total=lambda _: both_inside.wait())
    with ThreadPoolExecutor(2) as pool:
        arrivals = pool.map(lambda _: Probe(None, (density,)).log_law, range(2))
    assert sorted(arrivals) == [0, 1]

"""Exact transport between weighted points, by POT's network simplex."""

import importlib
import os
import sys
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np

_SWITCHES = [f"POT_BACKEND_DISABLE_{name}" for name in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")]
_importing = threading.Lock()


class Plan(NamedTuple):
    source: np.ndarray
    target: np.ndarray
    mass: np.ndarray
    prices: np.ndarray  # the dual variables of the sources


def optimal_plan(a: np.ndarray, b: np.ndarray, cost: np.ndarray) -> Plan:
    """The cheapest way to move masses a (n,) onto b (m,), of the same total, at `cost` (n, m)."""
    n, m = cost.shape
    if n == 1 or m == 1:
        source, target = np.indices((n, m)).reshape(2, -1)
        return Plan(source, target, b if n == 1 else a, cost[:, 0])
    with _importing:
        emd = _pot().emd
    unit, total = cost.max() or 1.0, a.sum()  # the solver's tolerances are absolute
    plan, log = emd(a / total, b / b.sum(), cost / unit, numItermax=10**9, log=True)
    source, target = np.nonzero(plan > 0)
    return Plan(source, target, plan[source, target] * total, log["u"] * unit)


@cache
def _pot() -> Any:
    """POT without its tensor back ends, which would import every framework that is installed."""
    if "ot" in sys.modules:
        return importlib.import_module("ot")
    added = [name for name in _SWITCHES if name not in os.environ]
    os.environ.update(dict.fromkeys(added, "1"))
    try:
        return importlib.import_module("ot")
    finally:
        for name in added:
            del os.environ[name]
        # This copy stays private, so that the user's own `import ot` has its back ends.
        for name in [name for name in list(sys.modules) if name.partition(".")[0] == "ot"]:
            del sys.modules[name]

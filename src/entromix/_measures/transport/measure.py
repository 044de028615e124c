"""The public call: its checks, its batches and its result."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from entromix._estimate import Estimate
from entromix._measures.options import Keywords, Options
from entromix._measures.transport.law import laws
from entromix._measures.transport.solve import Request, distance
from entromix._mixture import as_mixture
from entromix._units import Unit


def wasserstein(p: Any, q: Any, order: int = 1, **keywords: Unpack[Keywords]) -> Estimate:
    """The Wasserstein distance of order 1 or 2."""
    p, q = as_mixture(p, "p"), as_mixture(q, "q")
    relative: Keywords = {} if "tol" in keywords else {"tol": 0.0, "rtol": 1e-3}
    options = Options.of(Unit("", 1.0), **(relative | keywords))
    first, second, unit = laws(p.on_host(), q.on_host())
    found = distance(first, second, Request(order, options.goal.tol / unit, options.goal.rtol, False))
    value, error, *bounds = unit * np.array(
        [[found.value], [found.error], [found.lower], [found.upper]]
    )
    return options.estimate(value, error, (bounds[0], bounds[1]), found.method, p.masses)

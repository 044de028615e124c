"""The Jensen–Shannon divergence and total variation, whose integrands are bounded."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from entromix._integration import Expectation, Goal, integrate
from entromix._measures.divergences import differentiable, integrands
from entromix._measures.divergences.bounds import Interval, Limits
from entromix._measures.divergences.pair import Pair
from entromix._measures.divergences.run import Divergence, Found
from entromix._mixture.stacked import Stacked


def _evaluate(
    expectation: Callable[[Stacked, Stacked], Expectation],
    interval: Callable[[Limits], Interval],
    pair: Pair,
    goal: Goal,
    origin: np.ndarray,
) -> Found:
    if goal.method == "approx":
        return Found.between(*interval(Limits(pair, math.inf)))
    values, errors, method, spent = integrate(expectation(pair.p, pair.q), goal)
    # A sentinel speaks only of what a rule may have missed between its nodes.
    error = errors.max(axis=0) if "quadrature" in method else errors[0]
    return Found(values[0], error, *interval(Limits(pair, spent / 2)), method)


JS = Divergence(differentiable.JS, partial(_evaluate, integrands.js, Limits.js))
TV = Divergence(None, partial(_evaluate, integrands.tv, Limits.tv))

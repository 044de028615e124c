"""Points plus noise."""

import math
from typing import Any

from entromix._checks import as_floats, choice
from entromix._families import Gaussian, Laplace, LocationScale
from entromix._mixture import parameters
from entromix._mixture.model import Mixture


def smooth(
    points: Any,
    sigma: Any = None,
    *,
    cov: Any = None,
    noise: str = "gaussian",
    weights: Any = None,
    univariate: bool = False,
) -> Mixture:
    """The distribution of one of `points`, picked at random, plus independent noise.

    Its entropy is the plug-in estimate for the population behind the points; `entromix.smoothed`
    has a better one.

    Parameters
    ----------
    points
        (..., n, d). A 1-D array is n points on a line.
    sigma
        The standard deviation of the noise, whatever its family: a number, one per coordinate,
        one per point, or (n, d) as an encoder gives.
    cov
        The covariance of Gaussian noise, (d, d) or (n, d, d), in place of `sigma`.
    noise
        "gaussian", "laplace" or "uniform".
    weights
        Relative weights of the points.
    univariate
        Read points (..., n) as a batch of sets on a line.

    Examples
    --------
    >>> smooth([[0, 0], [0, 1], [1, 1]], 0.1)
    Mixture(3 gaussian, d=2)
    """
    choice("noise", noise, ("gaussian", "laplace", "uniform"))
    if (sigma is None) == (cov is None):
        raise ValueError("Pass exactly one of sigma and cov.")
    if cov is not None and noise != "gaussian":
        raise ValueError(f"cov needs Gaussian noise; for {noise} noise pass sigma.")
    points, sigma, cov, weights = as_floats(points=points, sigma=sigma, cov=cov, weights=weights)
    stack: LocationScale
    if cov is not None:
        stack = parameters.correlated_gaussian(cov, univariate, "row", points=points)
    else:
        stack = parameters.location_scale(Gaussian, univariate, "row", points=points, sigma=sigma)
    if noise == "laplace":
        stack = Laplace(stack.loc, stack.scale / math.sqrt(2))
    elif noise == "uniform":
        half_width = stack.scale * math.sqrt(3)
        stack = parameters.boxes(stack.loc - half_width, stack.loc + half_width, univariate=False)
    return Mixture._of(stack, weights, None)

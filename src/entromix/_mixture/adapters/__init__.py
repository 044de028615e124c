"""Turns what users pass to a measure into a `Mixture`.

A library that is not loaded cannot have made the model, so none is imported to find out.
"""

import sys
from typing import Any

from entromix._mixture.adapters.from_scipy import from_scipy
from entromix._mixture.adapters.from_sklearn import from_sklearn
from entromix._mixture.adapters.from_torch import from_torch, require_valid
from entromix._mixture.adapters.recognise import Unsupported, describe
from entromix._mixture.model import Mixture

_ACCEPTED = (
    "an entromix.Mixture; scikit-learn's GaussianMixture, BayesianGaussianMixture or "
    "KernelDensity; SciPy's Mixture or gaussian_kde; PyTorch's MixtureSameFamily; or a normal, "
    "multivariate normal, Laplace or uniform law of SciPy or PyTorch"
)


def as_mixture(model: Any, name: str, *, read_values: bool = True) -> Mixture:
    """`model` as a mixture. Without `read_values`, no tensor is read back to be checked."""
    if isinstance(model, Mixture):
        return model
    try:
        if "torch" in sys.modules and (m := from_torch(model)):
            return require_valid(m) if read_values else m
        if "sklearn" in sys.modules and (m := from_sklearn(model)):
            return m
        if "scipy.stats" in sys.modules and (m := from_scipy(model)):
            return m
    except Unsupported as error:
        raise ValueError(f"{name} {error}") from None
    except ValueError as error:
        raise ValueError(f"{name} is a {describe(model)} that cannot be used: {error}") from None
    hint = " For an array of points, call entromix.smooth." if hasattr(model, "shape") else ""
    raise ValueError(f"{name} must be {_ACCEPTED}, but got a {describe(model)}.{hint}")

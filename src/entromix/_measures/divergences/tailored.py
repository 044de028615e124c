"""An `Expectation` whose integrand is tailored to each mixture of the batch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from entromix._integration import Expectation
from entromix._kernels import Density


@dataclass(frozen=True)
class Tailored(Expectation):
    """`integrand` is a dataclass whose field `table` has one row for each mixture."""

    coarsest: float = np.inf
    """Kernels work to at most this tolerance, whatever the goal."""

    def entries(self, index: np.ndarray | slice) -> Expectation:
        integrand: Any = self.integrand
        some = replace(integrand, table=integrand.table[index])
        return replace(super().entries(index), integrand=some)

    def densities(self, tolerance: float, points: float) -> tuple[Density, ...]:
        return super().densities(min(tolerance, self.coarsest), points)

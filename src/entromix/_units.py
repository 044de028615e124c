"""Units of information."""

import math
from numbers import Real
from typing import NamedTuple


class Unit(NamedTuple):
    name: str
    nats: float  # the size of the unit

    @classmethod
    def of(cls, base: float | None) -> "Unit":
        """The unit of logarithms to `base`; nats if it is None."""
        if base is None:
            return cls("nat", 1.0)
        if not isinstance(base, Real) or not 1 < base < math.inf:
            raise ValueError(
                f"base must be a number above 1, such as 2 for bits, but got {base!r}."
            )
        names = {2.0: "bit", math.e: "nat", 10.0: "hartley"}
        return cls(names.get(float(base), f"base-{base:g} unit"), math.log(base))


NO_UNIT = Unit("", 1.0)
"""For distances, which are not information."""

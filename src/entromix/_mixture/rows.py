"""One table of samples, checked and on the host."""

from typing import Any

import numpy as np

from entromix._arrays import to_numpy
from entromix._checks import as_floats
from entromix._mixture.parameters import centres


def sample_rows(name: str, samples: Any) -> np.ndarray:
    """`samples` as (n, d), with n >= 2. A 1-D array is that many points on a line."""
    given = to_numpy(as_floats(**{name: samples})[0])
    rows = centres(name, given, False, "row")
    if rows.ndim != 2 or len(rows) < 2:
        raise ValueError(
            f"{name} has shape {given.shape}, but must be (n, d) with one sample in each of at "
            "least two rows."
        )
    return rows

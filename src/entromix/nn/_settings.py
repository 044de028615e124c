"""The keywords of the network measures, checked once."""

from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import torch

from entromix._checks import choice, count
from entromix._measures.options import Keywords, Options
from entromix._random import host_seed
from entromix.nn._noise import as_sigma
from entromix.smoothed._job import ESTIMATORS

MOST_PASSES = 2**16


class NetworkKeywords(Keywords, total=False):
    """`information_plane` describes them."""

    sigma: float | None
    alphabet: bool
    repeated: int | None
    estimator: str
    batch_size: int | None


@dataclass(frozen=True)
class Settings:
    options: Options
    has_tolerance: bool
    seed: int
    sigma: float | None
    alphabet: bool
    passes: int | None
    repeated: int | None
    estimator: str
    batch_size: int | None

    @classmethod
    def of(cls, passes: int | None, **keywords: Unpack[NetworkKeywords]) -> "Settings":
        if unknown := keywords.keys() - NetworkKeywords.__annotations__.keys():
            known = ", ".join(["layers", "passes", *NetworkKeywords.__annotations__])
            raise TypeError(f"Unknown keyword {min(unknown)!r}; networks take {known}.")
        given: dict[str, Any] = {k: v for k, v in keywords.items() if v is not None}
        if "rtol" in given:
            given.setdefault("tol", 0.0 if given["rtol"] else 1e-3)
        options = Options.of(**{k: v for k, v in given.items() if k in Keywords.__annotations__})
        sigma = as_sigma(given["sigma"]) if "sigma" in given else None
        if sigma == 0:
            raise ValueError("sigma must be above 0, since information needs noise to be finite.")
        if passes is not None and count("passes", passes, least=2) > MOST_PASSES:
            raise ValueError(f"passes must be at most {MOST_PASSES:,}, but got {passes:,}.")
        # With no `rng`, PyTorch's seed decides, and its stream is not advanced.
        copy = torch.Generator().set_state(torch.get_rng_state())
        return cls(
            options,
            "tol" in given,
            int(np.random.default_rng(host_seed(given.get("rng", copy))).integers(2**62)),
            sigma,
            bool(given.get("alphabet")),
            None if passes is None else int(passes),
            count("repeated", given["repeated"], least=8) if "repeated" in given else None,
            choice("estimator", given.get("estimator", "jackknife"), ESTIMATORS),
            count("batch_size", given["batch_size"]) if "batch_size" in given else None,
        )

    def centre(self, found: Any) -> float:
        """The chosen estimator's value in a bracket of one."""
        return float(getattr(found, self.estimator).value[0])

    def allowed(self, value: float) -> float:
        """The error that the tolerances allow, in nats."""
        return float(self.options.goal.target(np.array(value)))

"""What `entromix rate` is given: a constellation or code by name, and noise levels."""

import math
import re
from typing import Any

import numpy as np

from entromix import channel

NAMES = "qam64, psk8, pam4, bpsk, qpsk or rm2,5"
_ALIASES = {"bpsk": "pam2", "qpsk": "qam4"}
_MOST_LEVELS = 100_000


def built_in(name: str) -> Any:
    """The constellation or code of this name, or None.

    >>> len(built_in("64-QAM")), built_in("RM(1,3)"), built_in("points.csv")
    (64, Code(length=8, rank=4), None)
    """
    name = _ALIASES.get(name.lower(), name.lower())
    if match := re.fullmatch(r"rm[-_(]?(\d{1,9})[-_,] ?(\d{1,9})\)?", name):
        return channel.reed_muller(int(match[1]), int(match[2]))
    match = re.fullmatch(r"(\d{0,9})[-_ ]?(qam|psk|pam)[-_ ]?(\d{0,9})", name)
    if match and bool(match[1]) != bool(match[3]):
        return getattr(channel, match[2])(int(match[1] or match[3]))
    return None


def levels(flag: str, text: str) -> float | np.ndarray:
    """One number, a list, or START:STOP:STEP with both ends included.

    >>> levels("--snr-db", "-1:0:0.5,3"), levels("--snr-db", "2")
    (array([-1. , -0.5,  0. ,  3. ]), 2.0)
    """
    try:
        items = [[float(x) for x in item.split(":")] for item in text.replace("−", "-").split(",")]
    except ValueError:
        items = []
    if not items or any(len(item) > 3 or not np.isfinite(item).all() for item in items):
        raise ValueError(f"{flag} takes 15, 0,5,10 or START:STOP:STEP, but got {text!r}")
    if len(items) == len(items[0]) == 1:
        return items[0][0]
    return np.concatenate([_span(flag, *item) if len(item) > 1 else item for item in items])


def _span(flag: str, start: float, stop: float, step: float = 1.0) -> np.ndarray:
    steps = (stop - start) / step + 1e-9 if step else -1
    if not (start == stop or 1 <= steps <= _MOST_LEVELS):
        raise ValueError(
            f"{flag} {start:g}:{stop:g}:{step:g} must give 2 to {_MOST_LEVELS:,} levels; the order "
            "is START:STOP:STEP, as in 0:20:0.5"
        )
    return np.round(start + step * np.arange(math.floor(max(steps, 0)) + 1), 12)

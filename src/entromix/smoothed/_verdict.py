"""Whether a sample is large enough to answer, and if not, what to change."""

import math

import numpy as np

from entromix._integration import Goal
from entromix._units import Unit
from entromix.smoothed._bracket import Bracket
from entromix.smoothed._cloud import Cloud

_MOST_ERROR = 1.0  # nats
_MOST_LABEL_SHARE = 0.5  # of the label entropy
_PINNED = 0.5  # nats below ln n


def is_saturated(found: Bracket) -> np.ndarray:
    """Whether the plug-in's I(S; S + Z) is pinned at ln n."""
    return found.plugin.value > np.maximum(found.limit - _PINNED, found.limit * 0.75)


def judge(
    found: Bracket, cloud: Cloud, value: np.ndarray, error: np.ndarray, goal: Goal, unit: Unit
) -> tuple[np.ndarray, str]:
    """Which estimates have converged, and a note on the worst of the others."""
    is_explicit = bool(goal.tol or goal.rtol)
    if is_explicit:
        allowed = goal.target(value)
    elif cloud.classes is None:
        allowed = np.full(len(error), _MOST_ERROR)
    else:
        allowed = np.clip(_MOST_LABEL_SHARE * found.limit, 0.1, _MOST_ERROR)
    converged = error <= allowed
    if converged.all():
        return converged, ""
    i, n = np.argmax(error - allowed), cloud.n

    def text(nats: float) -> str:
        return f"{nats / unit.nats:.3g} {unit.name}"

    is_vague = error[i] > _MOST_ERROR or not is_explicit
    remedy = "Use more samples, a larger sigma or fewer dimensions."
    if found.jackknife.integration[i] > error[i] / 2:
        note = (
            f"The error is {text(error[i])}, mostly from integration. Raise tol, or allow more "
            "work with draws= or method='auto'."
        )
    elif is_vague and cloud.classes is None and is_saturated(found)[i]:
        note = (
            f"The sample is saturated: the noise hardly mixes its {n:,} points, so the plug-in "
            f"information is pinned at ln n = {text(math.log(n))}, and the truth may be far "
            f"higher. {remedy}"
        )
    elif is_vague:
        note = f"{n:,} samples are too few to say: the error is {text(error[i])}. {remedy}"
    else:
        note = (
            f"{n:,} samples leave an error of {text(error[i])}, above the {text(allowed[i])} asked "
            "for, and more integration cannot remove it. Use more samples, or raise or omit tol."
        )
    if len(error) > 1:
        note = f"{np.sum(~converged)} of {len(error)} estimates fall short. The worst: {note}"
    return converged, note

"""The information when the rows are the whole distribution, so that nothing is inferred."""

from dataclasses import replace

import numpy as np

from entromix._integration import Goal
from entromix._measures.entropy import Information, find_information
from entromix.smoothed._classes import class_batches, class_mixtures
from entromix.smoothed._cloud import Cloud


def alphabet_information(cloud: Cloud, goal: Goal) -> Information:
    """I(S; S + Z), or with classes I(label; S + Z) = I(S; S + Z) − I(S; S + Z | label)."""
    if cloud.classes is None:
        return find_information(cloud.law(), goal)
    sizes = np.bincount(cloud.classes, cloud.copies[0])
    label_entropy = float(sizes @ np.log(cloud.n / sizes)) / cloud.n
    if len(sizes) == 1:
        return Information(*np.zeros((4, 1)), "exact")  # type: ignore[call-arg]
    # The two terms may nearly cancel, so a relative tolerance needs a rough value first.
    tol = max(goal.tol, goal.rtol * label_entropy / 2)
    goal = replace(goal, rng=np.random.default_rng(goal.rng))
    while True:
        found = _difference(cloud, cloud.classes, sizes, replace(goal, tol=tol / 2, rtol=0.0))
        lower, upper = (np.clip(x, 0, label_entropy) for x in (found.lower, found.upper))
        found = found._replace(value=np.clip(found.value, lower, upper), lower=lower, upper=upper)
        target = max(float(goal.target(found.value)[0]), 1e-3 * goal.rtol * label_entropy)
        if goal.draws or not target < found.error[0] <= tol:
            return found
        tol = max(0.9 * target, tol / 8)


def _difference(cloud: Cloud, classes: np.ndarray, sizes: np.ndarray, goal: Goal) -> Information:
    whole = find_information(cloud.law(), goal)
    within = np.zeros(4)
    for members, rows in class_batches(classes):
        laws = class_mixtures(cloud.loc[0], cloud.copies[0] / sizes[classes], rows)
        within += np.array(find_information(laws, goal)[:4]) @ sizes[members] / cloud.n
    value, error, lower, upper = within
    bounds = whole.lower - upper, whole.upper - lower
    return Information(whole.value - value, whole.error + error, *bounds, whole.method)

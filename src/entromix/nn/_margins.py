"""How brackets and their margins combine."""

import math

import numpy as np

from entromix.smoothed._bracket import Bracket
from entromix.smoothed._survey import Reading


def with_joint_margin(found: Bracket) -> Bracket:
    """Add the allowance for an unseen part of the population in quadrature, and not in full.

    Missing a rare part and falling short on the rest are independent strokes of bad luck. A part
    that takes a share u of its allowance is missed with probability 100^−u, and the quadrature sum
    leaves the rest √(1 − u²) of its margin, so both together are no likelier than either in full.
    """
    high = found.high._replace(integration=np.hypot(found.high.integration, found.above))
    return found._replace(high=high, above=0 * found.above)


def of_two_passes(first: Bracket, second: Bracket, pooled: Bracket) -> Bracket:
    """I(S;T) from two passes of the same inputs, taken apart and together.

    Entropy is concave, so the pooled plug-in is still low on average, but by less. Its held-out
    terms bound nothing, since each sample has a relative among the others. No deviation shrinks,
    because the inputs are no more than before.
    """

    def mean(a: Reading, b: Reading) -> Reading:
        return Reading(*np.add(a, b) / 2)

    return first._replace(
        plugin=mean(first.plugin, second.plugin),
        jackknife=mean(first.jackknife, second.jackknife),
        low=pooled.low._replace(deviation=math.sqrt(2) * pooled.low.deviation),
        high=mean(first.high, second.high),
    )


def difference(whole: Bracket, part: Bracket) -> Bracket:
    """I(X;T) = I(S;T) − I(S;T | X). Both terms see the same inputs, so their deviations add."""

    def less(a: Reading, b: Reading) -> Reading:
        errors = np.hypot(a.integration, b.integration)
        return Reading(a.value - b.value, a.deviation + b.deviation, errors)

    return whole._replace(
        plugin=less(whole.plugin, part.plugin),
        jackknife=less(whole.jackknife, part.jackknife),
        low=less(whole.low, part.high),
        high=less(whole.high, part.low),
        below=whole.below + part.above,
        above=whole.above + part.below,
    )

import numpy as np
import pytest

import entromix as em

M, NAN, INF = em.Mixture, np.nan, np.inf
TWO = np.zeros((2, 2))
OK = M.gaussian([0, 1], std=1)
UNIT = {"family": "gaussian", "mean": [0], "std": [1]}
WEDGE = [[-1, 0], [0, -1]]


def parse(*components, **fields):
    return M.from_dict({"components": list(components), **fields})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: M.gaussian([0, NAN], std=1), "mean must be finite.* component 1"),
        (lambda: M.gaussian([[[0], [0]], [[INF], [0]]], std=1), r"component 0 of mixture \[1\]"),
        (lambda: M.gaussian([0, 1, 2], std=[1, 1, 0]), "std must be positive.* component 2"),
        (lambda: M.laplace([0, 1], scale=-1), "scale must be positive"),
        (
            lambda: M.gaussian([0, 1], std=1, weights=[1, -1]),
            "weights must be non-neg.* component 1",
        ),
        (lambda: M.gaussian([0, 1], std=1, weights=[0, 0]), "weights must .*all zero"),
        (lambda: M.gaussian([0, 1], std=1, weights=[1, 1, 1]), r"weights has shape \(3,\)"),
        (lambda: M.gaussian([0, 1], std=1, logits=[-INF, -INF]), "logits must .*all -inf"),
        (lambda: M.gaussian([0, 1], std=1, logits=[NAN, 0]), "logits.* component 0"),
        (lambda: M.gaussian([0, 1], std=1, logits=[0, 0], weights=[1, 1]), "not both"),
        (lambda: M.gaussian([0, 1]), "exactly one of std and cov"),
        (lambda: M.gaussian([], std=1), "mean is empty"),
        (lambda: M.gaussian(None, std=1), "mean is None"),
        (lambda: M.gaussian([[0, 1], [2]], std=1), "mean must be a rectangular array"),
        (lambda: M.gaussian(["0", "1"], std=1), "mean .* text"),
        (lambda: M.gaussian([1j, 2], std=1), "mean is complex"),
        (lambda: M.gaussian(np.ma.array([0, 1], mask=[0, 1]), std=1), "masked"),
        (lambda: M.gaussian(TWO, std=[1, 2]), r"std\[:, None\].*std\[None, :\]"),
        (lambda: M.gaussian(TWO, std=[1, 2, 3]), r"std has shape \(3,\)"),
        (
            lambda: M.gaussian(np.zeros((4, 2, 2)), std=np.ones((3, 2, 2))),
            "mean .* and std .* broadcast",
        ),
        (lambda: M.gaussian(TWO, cov=np.eye(3)), r"cov has shape \(3, 3\)"),
        (lambda: M.gaussian([0, 0], cov=np.eye(2)), r"mean\[None\]"),
        (
            lambda: M.gaussian(TWO, cov=[np.eye(2), [[1, 0.5], [0, 1]]]),
            "component 1 is not symmetric",
        ),
        (
            lambda: M.gaussian(TWO, cov=[np.eye(2), np.ones((2, 2))]),
            "component 1 is singular.*noise",
        ),
        (lambda: M.gaussian([0, 1], cov=[[[1]], [[0]]]), "component 1 is singular"),
        (lambda: M.gaussian(TWO, cov=[[1, 2], [2, 1]]), "cov is not positive definite"),
        (lambda: M.gaussian([0, 1], cov=[1, -1]), "cov must be positive.* component 1"),
        (lambda: M.uniform([0, 2], [1, 2]), "high - low must be positive.* component 1"),
        (lambda: M.uniform([0, 2], [1, 2, 3]), "low .* and high .* broadcast"),
        (lambda: M.balls(TWO, [1, 0]), "radius must be positive.* component 1"),
        (lambda: M.polytopes([WEDGE], [[0, 0]]), "component 0 is unbounded"),
        (lambda: M.polytopes([[[1], [-1]]], [[0, -1]]), "component 0 has no interior"),
        (lambda: M.custom([object()]), r"components\[0\]"),
        (lambda: M.combine([]), "mixtures must be a list"),
        (lambda: M.combine([OK, M.gaussian(TWO, std=1)]), r"mixtures\[1\] has d = 2"),
        (lambda: em.smooth([[0, 1], [NAN, 0], [1, 1]], 1), "points must be finite.* row 1"),
        (lambda: em.smooth([0, 1], 0), "sigma must be positive"),
        (lambda: em.smooth([0, 1], 1, noise="cauchy"), "noise must be one of"),
        (lambda: parse(), "components must be a list"),
        (lambda: parse(UNIT, version=2), "version is 2"),
        (lambda: parse(UNIT, weight=[1]), "Unknown key 'weight'"),
        (lambda: parse(UNIT, {"family": "cauchy"}), "'cauchy' at component 1"),
        (lambda: parse(UNIT, {**UNIT, "skew": 1}), "component 1 has the keys .*skew"),
        (lambda: parse(UNIT, {**UNIT, "mean": [0, 0], "std": 1}), "d = 2 at component 1"),
        (lambda: parse(UNIT, {"family": "laplace", "loc": 0, "scale": 0}), "scale .* component 1"),
        (lambda: OK.log_prob(TWO), r"x has shape \(2, 2\)"),
        (lambda: OK.log_prob([0, NAN]), "x must be finite.* point 1"),
        (lambda: OK.sample(-1), "n must be a whole number"),
        (lambda: em.entropy(OK, tol=-1), "tol must be"),
        (lambda: em.entropy(OK, tol=0), "both 0"),
        (lambda: em.entropy(OK, base=1), "base must be"),
        (lambda: em.entropy(OK, draws=0), "draws must be"),
        (lambda: em.entropy(OK, method="best"), "method must be one of"),
        (lambda: em.entropy(M.laplace(np.eye(3), scale=1), method="quadrature"), "one or two dim"),
    ],
)
def test_the_message_names_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_misspelt_keyword_is_refused():
    with pytest.raises(TypeError, match="tolerance"):
        em.entropy(OK, tolerance=1)

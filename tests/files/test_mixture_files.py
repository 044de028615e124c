import json

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from entromix._files import read_mixture

W = np.array([0.2, 0.3, 0.5])
MEAN = np.array([[0.0, 1.0], [2.0, -1.0], [-1.0, 0.5]])
VAR = np.array([[1.0, 2.0], [0.5, 3.0], [4.0, 0.7]])
DIAG = VAR[:, None] * np.eye(2)
FULL = DIAG + 0.3
BALLS = VAR[:, :1, None] * np.eye(2)
AT = np.array([[0.3, -0.2], [1.0, 2.0]])
TEXT = json.dumps(
    {
        "weights": W.tolist(),
        "components": [
            {"family": "gaussian", "mean": mean.tolist(), "cov": cov.tolist()}
            for mean, cov in zip(MEAN, FULL, strict=True)
        ],
    },
    indent=1,
)


def assert_density(path, weights, means, covariances):
    parts = zip(weights, means, covariances, strict=True)
    at = AT[:, : means.shape[1]]
    expected = sum(w * multivariate_normal(mean, cov).pdf(at) for w, mean, cov in parts)
    np.testing.assert_allclose(read_mixture(path).log_prob(at), np.log(expected), rtol=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json(tmp_path, encoding):
    (tmp_path / "m.json").write_text(TEXT, encoding, newline="\r\n")
    assert_density(tmp_path / "m.json", W, MEAN, FULL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"weights": [1],\n "weights": [2]}', 'line 2, column 2: .*"weights" is repeated'),
        ("[" * 100_000, "line 1, column 33: .*nested"),
        ('{"weights":\n [1,, 2]}', "line 2, column 5"),
        ('{"weights": [1', "ends too soon"),
        (TEXT.replace("gaussian", "cauchy"), "cauchy"),
    ],
    ids=["repeated", "deep", "syntax", "cut", "family"],
)
def test_faulty_json(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(ValueError, match=rf"\A.*m\.json: .*{message}.*\Z"):
        read_mixture(tmp_path / "m.json")


@pytest.mark.parametrize(
    ("arrays", "covariances"),
    [
        ({"means_": MEAN, "covariances_": FULL}, FULL),
        ({"means_": MEAN, "covariances_": FULL[0]}, [FULL[0]] * 3),
        ({"means_": MEAN, "covariances_": VAR}, DIAG),
        ({"means_": MEAN, "covariances_": VAR[:, 0]}, BALLS),
        ({"mu": MEAN, "Sigma": FULL.T}, FULL),
        ({"mu": MEAN.T, "sigma": FULL.T}, FULL),
        ({"mu": MEAN, "Sigma": VAR.T[None]}, DIAG),
        ({"mu": MEAN.T, "variances": VAR.T}, DIAG),
        ({"mean": MEAN, "std": np.sqrt(VAR)}, DIAG),
        ({"mu": MEAN, "log_var": np.log(VAR)}, DIAG),
    ],
)
def test_layouts(saved, arrays, covariances):
    assert_density(saved(weights=W, **arrays), W, MEAN, covariances)


def test_equal_weights_and_one_dimension(saved):
    assert_density(saved(mean=MEAN, std=np.sqrt(VAR)), [1 / 3] * 3, MEAN, DIAG)
    assert_density(saved(w=W, mu=MEAN[:, 0], var=VAR[:, 0]), W, MEAN[:, :1], VAR[:, 0])


def test_as_many_components_as_dimensions(saved):
    for stored in (FULL[:2], FULL[:2].T):
        assert_density(saved(means=MEAN[:2], covariances=stored), [0.5] * 2, MEAN[:2], FULL[:2])
    arrays = {"means": MEAN[:2], "covariances": FULL[0]}
    with pytest.raises(ValueError, match=r"tied .* or as diag .*covariance_type"):
        read_mixture(saved(**arrays))
    assert_density(saved(**arrays, covariance_type="tied"), [0.5] * 2, MEAN[:2], [FULL[0]] * 2)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"mu": MEAN, "sigma": VAR}, "standard deviations or covariances"),
        ({"mu": MEAN, "cov": FULL, "mix": W}, "might be the weights"),
        ({"mu": MEAN, "cov": FULL, "w": np.ones(4)}, "do not fit"),
        ({"mu": MEAN, "cov": FULL, "std": VAR}, "same parameter"),
        ({"X": MEAN}, "needs arrays named"),
    ],
)
def test_doubtful_arrays_are_refused(saved, arrays, message):
    with pytest.raises(ValueError, match=message):
        read_mixture(saved(**arrays))

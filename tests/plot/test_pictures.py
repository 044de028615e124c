"""What is drawn is what the mathematics says."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from scipy import stats

import entromix as em

M = em.Mixture


def estimate(value, error=0.1, lower=-5.0, upper=5.0, unit="nat"):
    return em.Estimate(value, error, lower, upper, unit, "sampling", True)


def line(ax, label):
    return next(artist for artist in ax.lines if artist.get_label() == label).get_xydata().T


def outlines(ax):
    return [c.get_paths()[0].vertices for c in ax.collections if isinstance(c, ContourSet)]


def heights(band, x):
    vertices = band.get_paths()[0].vertices
    return np.unique(vertices[vertices[:, 0] == x, 1])


def history(labelled=True):
    return [
        {"epoch": epoch, "layer": layer, "input": depth + epoch / 10, "input_error": 0.25}
        | {"label": epoch / 20 if labelled else None, "label_error": 0.1 if labelled else None}
        | {"unit": "bit"}
        for epoch in (10, 0, 5)
        for depth, layer in enumerate(["first", "second"])
    ]


@settings(max_examples=10)
@given(st.floats(-1e3, 1e3), st.floats(-4, 2))
def test_the_density_on_a_line_resolves_every_component(mean, log_std):
    std = 10**log_std
    ax = em.plot.mixture(M.gaussian([0, mean], std=[1, std], weights=[3, 1]), Figure().subplots())
    x, y = line(ax, "mixture")
    assert y == pytest.approx(0.75 * stats.norm.pdf(x) + 0.25 * stats.norm.pdf(x, mean, std), 1e-4)
    assert y.max() > 0.99 * 0.25 * stats.norm.pdf(0, 0, std)


def test_outlines_hold_nine_tenths_of_a_gaussian_and_all_of_a_ball():
    cov = np.array([[1, 0.9999], [0.9999, 1]])
    m = M.combine([M.gaussian([[0, 0]], cov=cov), M.balls([[50, 0]], 0.01)])
    ellipse, circle = outlines(em.plot.mixture(m))
    squares = np.sum(ellipse * np.linalg.solve(cov, ellipse.T).T, axis=1)
    assert stats.chi2.cdf(squares, 2) == pytest.approx(0.9, abs=0.015)
    assert np.hypot(*(circle - [50, 0]).T) == pytest.approx(0.01, rel=0.01)


def test_names_follow_interleaved_families_and_skip_zero_weights():
    gaussians = [{"family": "gaussian", "mean": [x, 0], "std": [1, 1]} for x in (0, 40, 60)]
    box = {"family": "uniform", "low": [19, -1], "high": [21, 1]}
    m = M.from_dict({"weights": [1, 1, 1, 0], "components": [gaussians[0], box, *gaussians[1:]]})
    ax = em.plot.mixture(m, names=list("abcd"))
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list("abc")
    assert [v[:, 0].mean() for v in outlines(ax)] == pytest.approx([0, 20, 40], abs=0.2)


def test_the_projection_keeps_the_direction_that_separates():
    means = np.zeros((2, 8))
    means[1, 5] = 20
    ax = em.plot.mixture(M.gaussian(means, std=1))
    first, second = (dots.get_offsets().mean(axis=0) for dots in ax.collections)
    assert abs(first[0] - second[0]) == pytest.approx(20, abs=0.2)
    percent = int(re.search(r"(\d+)%", ax.get_title())[1])
    assert percent == pytest.approx(100 * (100 + 2) / (100 + 8), abs=1)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("k", [1, 12, 300])
def test_any_size_has_units_on_its_axes(d, k):
    m = em.smooth(np.random.default_rng(0).normal(size=(k, d)), 0.3)
    left, right = em.plot.overview(m)
    assert "unit" in left.get_xlabel()
    assert "unit" in left.get_ylabel()
    assert right.images[0].get_array().shape == (k, k)
    assert right.images[0].colorbar.ax.get_ylabel() == "probability"


def test_confusion_rows_are_the_true_component():
    ax = em.plot.confusion(M.gaussian([0, 0], std=1, weights=[1, 3]))
    assert np.asarray(ax.images[0].get_array()) == pytest.approx(np.array([[0.25, 0.75]] * 2))
    assert {text.get_position()[0] for text in ax.texts if text.get_text() == "0.75"} == {1}


def test_other_libraries_models_are_drawn():
    x, y = line(em.plot.mixture(stats.Normal(mu=2, sigma=3)), "mixture")
    assert y == pytest.approx(stats.norm.pdf(x, 2, 3))


def test_a_sweep_is_sorted_and_its_band_stops_at_the_bounds():
    given_ax = Figure().subplots()
    found = [estimate(2.0, 0.5, 1.0, 2.25, "bit"), estimate(1.0, unit="bit")]
    assert em.plot.sweep([3, 1], found, given_ax, against="separation") is given_ax
    assert line(given_ax, "estimate ± error").tolist() == [[1, 3], [1, 2]]
    errors, bounds = given_ax.collections
    assert heights(errors, 3).tolist() == [1.5, 2.25]
    assert heights(bounds, 3).tolist() == [1, 2.25]
    assert given_ax.get_ylabel() == "entropy (bits)"


@pytest.mark.parametrize(
    ("x", "scale"), [([0.01, 0.1, 1], "log"), ([0.1, 1, 2], "linear"), ([0, 0.1, 10], "linear")]
)
def test_a_batch_is_drawn_on_the_axis_that_suits_its_spacing(x, scale):
    ax = em.plot.sweep(x, estimate(*np.outer([1, 0.1, 0, 2], [1, 2, 3])))
    assert ax.get_xscale() == scale
    assert line(ax, "estimate ± error")[1].tolist() == [1, 2, 3]


@pytest.mark.parametrize("count", [1, 3])
def test_infinite_results_leave_the_view_finite(count):
    found = [estimate(1.0, np.inf, 0.0, np.inf), estimate(np.inf, 0, np.inf, np.inf), estimate(2.0)]
    ax = em.plot.convergence([10, 100, 1000][:count], found[:count], truth=1.5)
    ax.figure.canvas.draw()
    assert np.isfinite(ax.get_ylim()).all()
    assert line(ax, "truth")[1, 0] == 1.5


@pytest.mark.parametrize(
    ("points", "base", "d"),
    [([-1, 1], 2, 1), ([1, 1j, -1], np.e, 2), (em.channel.reed_muller(0, 2), 3, 4)],
)
def test_capacity_has_the_dimension_and_unit_of_the_rates(points, base, d):
    rates = em.channel.rate(points, snr_db=[-3, 4], base=base, tol=0.01, rng=0)
    snr_db, capacity = line(em.plot.rate(points, rates), f"capacity, d = {d}")
    assert capacity == pytest.approx(d / 2 * np.log1p(10 ** (snr_db / 10)) / np.log(base))


@pytest.mark.parametrize("table", [list, iter, pd.DataFrame, pl.DataFrame])
def test_layers_are_traced_in_order_of_epoch(table):
    plane = em.plot.information_plane(table(history()))
    assert line(plane, "second").tolist() == [[1, 1.5, 2], [0, 0.25, 0.5]]
    curves = em.plot.training_curves(table(history()))
    assert line(curves, "second").tolist() == [[0, 5, 10], [1, 1.5, 2]]
    assert heights(curves.collections[0], 10).tolist() == [0.75, 1.25]


@pytest.mark.parametrize("table", [list, pd.DataFrame, pl.DataFrame])
def test_without_labels_the_plane_is_the_input_curve(table):
    ax = em.plot.information_plane(table(history(labelled=False)))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("epoch", "I(X;T) (bits)")


def test_one_epoch_is_drawn_by_layer():
    ax = em.plot.training_curves([row | {"epoch": None} for row in history()[:2]])
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["first", "second"]
    assert line(ax, "I(X;T)")[1].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: em.plot.mixture(M.gaussian(np.zeros((3, 2, 1)), std=1)), "batch"),
        (lambda: em.plot.mixture(M.gaussian([0, 1], std=1), names=["a"]), "names must have 2"),
        (lambda: em.plot.mixture(M.gaussian([0, 1], std=1), Figure()), "ax must be"),
        (lambda: em.plot.overview(M.gaussian([0, 1], std=1), Figure().subplots()), "pair of axes"),
        (lambda: em.plot.confusion(em.smooth(np.arange(5000), 1)), "at most 4096"),
        (lambda: em.plot.sweep([1, 2], [estimate(1.0)]), "x has 2 values"),
        (lambda: em.plot.sweep([1], [1.0]), "list of Estimates"),
        (lambda: em.plot.sweep([np.nan], [estimate(1.0)]), "x must be finite"),
        (lambda: em.plot.sweep([1, 2], [estimate(1.0), estimate(1.0, unit="bit")]), "one base"),
        (lambda: em.plot.convergence([0], [estimate(1.0)]), "n must be positive"),
        (lambda: em.plot.rate([-1, 1], estimate(1.0)), "channel.rate"),
        (lambda: em.plot.training_curves([]), "rows is empty"),
        (lambda: em.plot.training_curves([1, 2]), "dicts or a data frame"),
        (lambda: em.plot.information_plane([{"layer": "a"}]), "no 'input'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()

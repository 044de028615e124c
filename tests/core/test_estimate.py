import dataclasses
import math

import numpy as np
import pytest

from entromix import Estimate


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456789, 0.000421, "1.23457 ± 0.00043 nat"),
        (-4963.53968, 0.001, "-4963.5397 ± 0.0010 nat"),
        (1234.5, 25, "1234 ± 25 nat"),
        (1.7557693, 1.04e-5, "1.755769 ± 0.000011 nat"),
        (1.0946e-6, 3e-9, "1.0946e-06 ± 3.0e-09 nat"),
        (0.0, 0.0, "0 ± 0 nat"),
        (math.inf, 0.0, "inf ± 0 nat"),
    ],
)
def test_prints_the_digits_that_the_error_supports(value, error, text):
    assert str(Estimate(value, error, -math.inf, math.inf, "nat", "sampling", True)) == text


def test_is_plain_frozen_data():
    estimate = Estimate(1.5, 0.25, 1.0, 2.0, "bit", "sampling", False)
    assert (float(estimate), f"{estimate:.3f}") == (1.5, "1.500")
    assert Estimate(**estimate.to_dict()) == estimate
    assert "not converged" in repr(estimate)
    with pytest.raises(dataclasses.FrozenInstanceError):
        estimate.value = 0


def test_one_entry_of_a_batch():
    numbers = np.arange(8.0).reshape(4, 2)
    batch = Estimate(*numbers, "nat", "sampling", np.array([False, True]))
    assert batch.at(1) == Estimate(1.0, 3.0, 5.0, 7.0, "nat", "sampling", True)

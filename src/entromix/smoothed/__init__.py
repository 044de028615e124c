"""The population behind a sample: h(S + Z) and its information, for Gaussian noise Z."""

from entromix.smoothed._curve import LearningCurve, learning_curve
from entromix.smoothed._estimates import entropy, information, sweep
from entromix.smoothed._sigma import estimate_sigma

__all__ = ["LearningCurve", "entropy", "estimate_sigma", "information", "learning_curve", "sweep"]

"""Stacks of components: entropy, moments, sampling and log density, one family to a file."""

from entromix._families.ball import Ball
from entromix._families.base import Family, LocationScale, Noise
from entromix._families.box import Box
from entromix._families.custom import Component, Custom, Region, Sets, UniformOn
from entromix._families.gaussian import CorrelatedGaussian, Gaussian
from entromix._families.laplace import Laplace
from entromix._families.polytope import Polytope, Polytopes

__all__ = [
    "Ball",
    "Box",
    "Component",
    "CorrelatedGaussian",
    "Custom",
    "Family",
    "Gaussian",
    "Laplace",
    "LocationScale",
    "Noise",
    "Polytope",
    "Polytopes",
    "Region",
    "Sets",
    "UniformOn",
]

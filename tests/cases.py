"""Reference values in nats, each confirmed by two methods that owe nothing to this library."""

import json
from pathlib import Path

import pytest


def _cases(kind):
    cases = json.loads((Path(__file__).parent / "data" / f"{kind}.json").read_text())
    return [pytest.param(case, id=case["name"]) for case in cases]


entropy_cases = _cases("entropy")
divergence_cases = _cases("divergence")
channel_cases = _cases("channel")

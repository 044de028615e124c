"""Results as a short table, or as one JSON object."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from entromix._estimate import Estimate
from entromix._files import printable
from entromix._units import Unit


def remark(text: str) -> None:
    """One line on standard error."""
    print(printable(text), file=sys.stderr)


def print_json(content: Mapping[str, Any]) -> None:
    """Estimates appear as their fields, and infinities as "inf" and "-inf", which JSON lacks."""
    print(json.dumps(_plain(content), indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def print_estimates(estimates: Mapping[str, Estimate]) -> None:
    """One row for each estimate, and a second in bits under one in nats."""
    rows = []
    for name, estimate in estimates.items():
        status = "" if estimate.converged else ", not converged"
        rows.append([name, *estimate.texts(), estimate.unit, estimate.method + status])
        if estimate.unit == "nat":
            rows.append(["", *_in_bits(estimate).texts(), "bit", ""])
    print_table(["", "value", "error", "lower", "upper", "unit", "method"], rows)


def _in_bits(estimate: Estimate) -> Estimate:
    fields = ("value", "error", "lower", "upper")
    return replace(estimate, **{name: getattr(estimate, name) / Unit.of(2).nats for name in fields})


def _plain(content: Any) -> Any:
    if isinstance(content, Estimate):
        return _plain(content.to_dict())
    if isinstance(content, Mapping):
        return {key: _plain(value) for key, value in content.items()}
    if isinstance(content, list | tuple):
        return [_plain(item) for item in content]
    if hasattr(content, "tolist"):
        return _plain(content.tolist())
    return str(content) if isinstance(content, float) and math.isinf(content) else content

"""`entromix plan`."""

import math
from dataclasses import asdict
from typing import Annotated, Any

from typer import Argument, Option

from entromix import smoothed, theory
from entromix._cli import flags, output, pictures
from entromix._estimate import Estimate
from entromix._files import read_table
from entromix._units import Unit


def plan(
    sigma: flags.Sigma,
    error: Annotated[float, Option(help="The error to reach, in the unit of the result.")],
    pilot: Annotated[
        str | None, Argument(help="A pilot sample as text, .npy, .npz or .mat.")
    ] = None,
    dimension: Annotated[
        int | None, Option("--dimension", "-d", min=1, help="d, if there is no pilot sample.")
    ] = None,
    diameter: Annotated[float | None, Option(help="No two points are further apart.")] = None,
    subgaussian: Annotated[float | None, Option(help="The law's subgaussian constant.")] = None,
    atoms: Annotated[int | None, Option(help="The law has at most this many values.")] = None,
    key: flags.Key = None,
    columns: flags.Columns = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    transpose: flags.Transpose = False,
    base: flags.Base = None,
    seed: flags.Seed = 0,
    progress: flags.Bar = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """How many samples `smooth` needs: in the worst case, and as measured on a pilot sample.

    The worst case is over laws in the cube [-1, 1]^d, unless you state other facts. For a pilot
    sample that leaves the cube, it is over laws in the box that the sample spans.

    \b
    Examples:
      entromix plan --dimension 10 --sigma 0.5 --error 0.05
      entromix plan pilot.csv --sigma 0.5 --error 0.05 --plot curve.png
    """
    if not 0 < error < math.inf:
        raise ValueError(f"--error must be positive and finite, but got {error:g}")
    if plot is not None and pilot is None:
        raise ValueError("--plot draws what a pilot sample shows; give one")
    flags.check_outputs([pilot] if pilot else [], plot=plot)
    unit, values = Unit.of(base), None
    if pilot is not None:
        points = read_table(
            pilot, key=key, columns=columns, header=header, decimal=decimal, transpose=transpose
        )
        values = points.values
        if dimension not in (None, values.shape[1]):
            raise ValueError(f"--dimension is {dimension}, but {pilot} has {points.description}")
        output.remark(points.description)
        dimension = values.shape[1]
    if dimension is None:
        raise ValueError("give a pilot sample, or --dimension")
    law, laws = _law(dimension, values, diameter=diameter, subgaussian=subgaussian, atoms=atoms)
    nats = error * unit.nats
    report: dict[str, Any] = {"error": error, "unit": unit.name, "laws": laws}
    report["sufficient"] = _size(theory.sufficient_samples(law, sigma, nats))
    report["necessary"] = (
        _size(theory.necessary_samples(dimension, sigma, nats)) if law.cube else None
    )
    report["pilot"] = None
    if values is not None:
        bar = flags.bar(progress)
        curve = smoothed.learning_curve(values, sigma, base=base, rng=seed, progress=bar)
        found = {"error": curve.error, "exponent": curve.exponent}
        report["pilot"] = {**asdict(curve), **found, "samples": curve.samples_for(error)}
    (output.print_json if as_json else _print_report)(report)
    if plot is not None:
        _draw(plot, curve)


def _draw(path: str, curve: smoothed.LearningCurve) -> None:
    from entromix.plot import convergence

    found = Estimate(curve.value, curve.error, curve.lower, curve.upper, curve.unit, "", True)
    with pictures.drawing(path) as ax:
        convergence(curve.sizes, found, ax, quantity="information")


def _law(d: int, values: Any, **facts: Any) -> tuple[theory.Law, str]:
    """What the worst case ranges over, and the words for it."""
    if stated := {name: fact for name, fact in facts.items() if fact is not None}:
        words = ", ".join(f"{name} {fact:g}" for name, fact in stated.items())
        return theory.Law(d, **stated), f"laws in {d} dimensions with {words}"
    if values is None or abs(values).max() <= 1:
        return theory.Law(d, cube=True), f"laws in [-1, 1]^{d}"
    sides = values.max(axis=0) - values.min(axis=0)
    return theory.Law(d, box_sides=sides), "laws in the box that the pilot sample spans"


def _size(size: theory.SampleSize) -> dict[str, Any]:
    fields = ("text", "log10", "name", "status", "vacuous")
    return {"samples": size.value, **{field: getattr(size, field) for field in fields}}


def _print_report(report: dict[str, Any]) -> None:
    target = f"{report['error']:g} {report['unit']}"
    print(f"Worst case over {report['laws']}, for a mean plug-in error of {target}:")
    claims = {"sufficient": "samples always suffice", "necessary": "are needed for some law"}
    vacuous = {"sufficient": "no data set is that large", "necessary": "it rules nothing out"}
    for name, claim in claims.items():
        if size := report[name]:
            remark = f" This bound is vacuous: {vacuous[name]}." * size["vacuous"]
            print(f"  {size['text']} {claim} ({size['name']}, {size['status']}).{remark}")
    if not (curve := report["pilot"]):
        print("Your own law may need far fewer. Give a pilot sample to measure it.")
        return
    print(f"\nMeasured on the pilot sample, in {report['unit']}s:")
    columns = (curve[name] for name in ("sizes", "plugin", "value", "error"))
    rows = [[f"{n:,}", *(f"{x:.4f}" for x in rest)] for n, *rest in zip(*columns, strict=True)]
    output.print_table(["samples", "plug-in", "information", "error"], rows)
    if curve["samples"]:
        rounded = float(f"{curve['samples']:.2g}")
        far = " That is a long extrapolation." * (rounded > 100 * int(curve["sizes"][-1]))
        print(f"About {rounded:,.0f} samples should give an error of {target} at 99%.{far}")
    else:
        cause = "is saturated at ln n" if curve["saturated"] else "shows too slow a fall in error"
        print(f"No forecast: the pilot {cause}. Use more samples, a larger sigma or fewer columns.")

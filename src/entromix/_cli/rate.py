"""`entromix rate`."""

import os
from dataclasses import asdict
from typing import Annotated, Any, NamedTuple

import numpy as np
from typer import Argument, Option

from entromix import channel
from entromix._cli import flags, output, pictures, signals
from entromix._files import read_table, write_csv
from entromix._files.companions import LABELS, PROBABILITIES, read_companion
from entromix._files.constellation import read_constellation
from entromix._files.labels import split_key
from entromix._files.source import counted
from entromix._measures.options import Keywords
from entromix.channel._alphabet import real_points


class _Report(NamedTuple):
    content: dict[str, Any]  # for JSON
    header: list[str]
    rows: list[list[Any]]  # in full precision, for CSV
    shown: list[list[str]]


def rate(
    constellation: Annotated[
        str, Argument(help=f"A file of points, or a name such as {signals.NAMES}.")
    ],
    snr_db: Annotated[
        str | None, Option(help="Signal over noise power: 15, 0,5,10 or START:STOP:STEP.")
    ] = None,
    sigma: Annotated[
        str | None, Option(help="The noise's deviation in each real dimension, in place of an SNR.")
    ] = None,
    target: Annotated[
        float | None, Option(help="Find the SNR for this rate in bits; --tol is then in dB.")
    ] = None,
    labels: Annotated[
        str | None, Option(help="Bit labels: an array's name, columns, FILE or FILE:NAME.")
    ] = None,
    probabilities: Annotated[
        str | None, Option(help="The points' probabilities, named in the same ways.")
    ] = None,
    generator: Annotated[
        bool, Option("--generator", help="The file is the generator matrix of a binary code.")
    ] = False,
    key: flags.Key = None,
    columns: flags.Columns = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    transpose: Annotated[
        bool | None,
        Option(help="Whether the points are the columns. By default they are the longer side."),
    ] = None,
    tol: flags.Tol = None,
    rtol: flags.Rtol = None,
    draws: flags.Draws = None,
    method: flags.Method = "auto",
    base: flags.Base = 2,
    seed: flags.Seed = 0,
    scheduler: flags.Scheduler = None,
    device: flags.Device = None,
    progress: flags.Bar = None,
    csv: flags.Csv = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """The MI and GMI of a constellation or code under Gaussian noise, or the SNR for a rate.

    \b
    Examples:
      entromix rate qam64 --snr-db 0:20:0.5
      entromix rate points.mat --target 3.2
    """
    if [snr_db, sigma, target].count(None) != 2:
        raise ValueError("give one of --snr-db, --sigma and --target, as in --snr-db 0:20:0.5")
    if plot is not None and target is not None:
        raise ValueError("--plot draws rates against the SNR; give --snr-db, as in 0:20:0.5")
    inputs = [str(split_key(name)[0]) for name in (constellation, labels, probabilities) if name]
    flags.check_outputs(inputs, csv=csv, plot=plot, as_json=as_json)
    reading: dict[str, Any] = {
        "key": key,
        "columns": columns,
        "header": header,
        "decimal": decimal,
        "transpose": transpose,
    }
    signal, description = _load(constellation, labels, probabilities, generator, reading)
    definition = _snr_definition(signal["points"])
    output.remark(f"{constellation}: {description}")
    output.remark(definition)
    keywords = flags.keywords(tol, rtol, draws, method, base, seed, progress, device)
    if snr_db is not None:
        signal["snr_db"] = signals.levels("--snr-db", snr_db)
    if sigma is not None:
        signal["sigma"] = signals.levels("--sigma", sigma)
    with flags.executor(scheduler) as executor:
        keywords["executor"] = executor
        if target is None:
            found = channel.rate(**signal, **keywords)
        report = _rates(found) if target is None else _thresholds(signal, target, keywords)
    if plot is not None:
        from entromix.plot import rate as draw

        with pictures.drawing(plot) as ax:
            draw(signal["points"], found, ax, label=constellation)
    if csv is not None:
        write_csv(csv, report.header, report.rows)
    if as_json:
        output.print_json({**report.content, "snr_definition": definition, "input": description})
    elif csv != "-":
        output.print_table(report.header, report.shown)


def _load(
    name: str, labels: str | None, weights: str | None, is_generator: bool, reading: dict[str, Any]
) -> tuple[dict[str, Any], str]:
    """The library's arguments for the signal, and an account of where they came from."""
    if is_generator:
        reading["transpose"] = bool(reading["transpose"])
        table = read_table(name, **reading)
        rows = table.values.T if table.values.shape[1] == 1 else table.values
        points = channel.Code(rows)
    elif os.path.isfile(name) or (points := signals.built_in(name)) is None:
        if name != "-" and not os.path.exists(name):
            raise ValueError(f"{name} is neither a file nor a name such as {signals.NAMES}")
        found = read_constellation(name, labels=labels, probabilities=weights, **reading)
        given = {"points": found.points, "bits": found.bits, "probabilities": found.probabilities}
        return given, found.description
    if isinstance(points, channel.Code):
        if labels or weights:
            raise ValueError("a code takes no --labels or --probabilities")
        return {"points": points}, f"({points.length}, {points.rank}) code as ±1; rates per word"
    signal, notes = {"points": points, "bits": points.bits}, [counted(len(points), "point")]
    for argument, role, source in (
        ("bits", LABELS, labels),
        ("probabilities", PROBABILITIES, weights),
    ):
        if source:
            signal[argument], note = read_companion(role, source, len(points))
            notes.append(note)
    return signal, "; ".join(notes if labels else [*notes, "Gray labels"])


def _snr_definition(points: Any) -> str:
    d = points.length if isinstance(points, channel.Code) else real_points("", points).shape[1]
    alias = {1: " = 2 Es/N0", 2: " = Es/N0"}.get(d, "")
    return (
        f"SNR = signal power / noise power = E|X|²/(d σ²){alias}, "
        f"with d = {counted(d, 'real dimension')}"
    )


def _rates(found: channel.Rates) -> _Report:
    estimates = {"mi": found.mi} | ({} if found.gmi is None else {"gmi": found.gmi})
    header = ["snr_db", "sigma", *(name + end for name in estimates for end in ("", "_error"))]
    rows, shown = [], []
    for i, noise in enumerate(zip(np.ravel(found.snr_db), np.ravel(found.sigma), strict=True)):
        here = [e.at(i) if np.ndim(e.value) else e for e in estimates.values()]
        unit = found.mi.unit
        rows.append([*map(float, noise), *(x for e in here for x in (e.value, e.error)), unit])
        texts = [text for estimate in here for text in estimate.texts()[:2]]
        shown.append([*(f"{x:z.6g}" for x in noise), *texts, unit])
    content = {"snr_db": found.snr_db, "sigma": found.sigma, "mi": found.mi, "gmi": found.gmi}
    return _Report(content, [*header, "unit"], rows, shown)


def _thresholds(signal: dict[str, Any], target: float, keywords: Keywords) -> _Report:
    metrics = ["mi"] if signal.get("bits") is None else ["mi", "gmi"]
    found = {
        m: channel.required_snr(**signal, target=target, metric=m, **keywords) for m in metrics
    }
    header = ["metric", "target", "snr_db", "ebn0_db", "gap_db", "error_db"]
    return _Report(
        {"target": target, "gmi": None} | {name: asdict(t) for name, t in found.items()},
        header,
        [[name, target, *(getattr(t, x) for x in header[2:])] for name, t in found.items()],
        [[name, f"{target:g}", *t.texts()] for name, t in found.items()],
    )

"""`entromix plane`."""

import math
from typing import Annotated, Any

from typer import Argument, Option

from entromix._checks import choice
from entromix._cli import flags, output, pictures
from entromix._cli.cells import Cell, measure
from entromix._files import write_csv
from entromix._files.activations import Activations
from entromix._files.source import counted, listing
from entromix._files.store import Store
from entromix._measures.options import Options
from entromix._units import Unit
from entromix.smoothed._job import ESTIMATORS


def plane(
    files: Annotated[
        list[str], Argument(help="A .npz, .npy or .mat file for each epoch, or a quoted glob.")
    ],
    sigma: Annotated[
        str, Option(help="The deviation of the noise that probes each unit: 0.1 or 0.1,0.3.")
    ],
    labels: Annotated[
        str | None, Option(help="Labels: FILE, FILE:NAME, or an array that every file has.")
    ] = None,
    layers: Annotated[
        str | None, Option(help="The arrays to use, as in conv1,fc2. The default is all.")
    ] = None,
    alphabet: Annotated[
        bool, Option("--alphabet", help="The inputs are the whole distribution, not a sample.")
    ] = False,
    transpose: Annotated[
        bool, Option("--transpose", help="The inputs lie along the last axis.")
    ] = False,
    estimator: Annotated[str, Option(help="jackknife, or plugin as in the paper.")] = "jackknife",
    tol: flags.Tol = None,
    rtol: flags.Rtol = None,
    draws: flags.Draws = None,
    method: flags.Method = "auto",
    base: flags.Base = None,
    seed: flags.Seed = 0,
    store: Annotated[
        str, Option(metavar="FOLDER", help="Where finished results are kept, to resume from.")
    ] = ".entromix",
    scheduler: flags.Scheduler = None,
    progress: flags.Bar = None,
    csv: flags.Csv = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """I(X;T) and I(Y;T) for each layer and epoch of a network's saved activations.

    \b
    Example:
      entromix plane 'epoch*.npz' --labels y.npy --sigma 0.1 --plot plane.png
    """
    sigmas = flags.sigmas(sigma)
    keywords = flags.keywords(tol, rtol, draws, method, base, seed, False)
    del keywords["progress"]
    unit = Options.of(**keywords).unit
    choice("--estimator", estimator, ESTIMATORS)
    settings = {**keywords, "estimator": estimator, "alphabet": alphabet}
    chosen = None if layers is None else list(dict.fromkeys(map(str.strip, layers.split(","))))
    run = Activations(files, labels, chosen, transpose)
    flags.check_outputs(run.paths, csv=csv, plot=plot, as_json=as_json)

    with flags.executor(scheduler) as executor:
        kept, notes = Store(store), _assumptions(sigmas, alphabet)
        for line in run.description, *notes:
            output.remark(line)
        cells = measure(run, sigmas, settings, kept, executor, flags.bar(progress, "Measuring"))
    if recalled := sum(cell.is_recalled for cell in cells):
        output.remark(f"{recalled} of {counted(len(cells), 'result')} were already in {store}")
    cautions = _cautions(cells, unit)
    for caution in cautions:
        output.remark(f"warning: {caution}")

    rows = [_row(cell, unit) for cell in cells]
    if csv is not None:
        write_csv(csv, list(rows[0]), [list(row.values()) for row in rows])
    if plot is not None:
        with pictures.drawing(plot) as ax:
            _draw(ax, rows, unit, is_sweep=len(sigmas) > 1)
    if as_json:
        whole = [{"estimates": {"input": c.input, "label": c.label}} for c in cells]
        rows = [row | estimates for row, estimates in zip(rows, whole, strict=True)]
        about = {"alphabet": alphabet, "input": run.description, "notes": notes + cautions}
        output.print_json({"rows": rows, **about})
    elif csv != "-":
        _print_table(cells, unit)


def _assumptions(sigmas: list[float], alphabet: bool) -> list[str]:
    return [
        f"T = activations + Gaussian noise. σ = {listing(f'{s:g}' for s in sigmas)} is your choice "
        "of probe: the values depend on it, and the network is taken to be noiseless.",
        "The inputs count as the whole alphabet, so errors are those of integration alone."
        if alphabet
        else "The inputs count as a sample, so errors include sampling; --alphabet says that they "
        "are the whole distribution.",
    ]


def _shortfall(cell: Cell) -> str:
    """Why the cell missed its accuracy; empty if it did not."""
    missed = [e for e in (cell.input, cell.label) if e is not None and not e.converged]
    return missed[0].note or "The error exceeds the tolerance." if missed else ""


def _cautions(cells: list[Cell], unit: Unit) -> list[str]:
    cautions, total = [], counted(len(cells), "row")
    if pinned := [cell for cell in cells if cell.is_pinned(unit)]:
        ceiling = math.log(pinned[0].shape[0]) / unit.nats
        cautions.append(
            f"in {len(pinned)} of {total} I(X;T) is pinned at ln n = {ceiling:.3g} {unit.name}: "
            "the noise tells nearly all inputs apart. Use more inputs or a larger --sigma."
        )
    if vague := [cell for cell in cells if _shortfall(cell) and not cell.is_pinned(unit)]:
        first = vague[0]
        cautions.append(
            f"{len(vague)} of {total} did not converge. {first.layer} at epoch {first.epoch}: "
            f"{_shortfall(first)}"
        )
    return cautions


def _row(cell: Cell, unit: Unit) -> dict[str, Any]:
    return {
        "epoch": cell.epoch,
        "layer": cell.layer,
        "input": cell.input.value,
        "input_error": cell.input.error,
        "label": cell.label and cell.label.value,
        "label_error": cell.label and cell.label.error,
        "unit": unit.name,
        "sigma": cell.sigma,
        "inputs": cell.shape[0],
        "width": cell.shape[1],
        "pinned": cell.is_pinned(unit),
        "converged": not _shortfall(cell),
        "file": cell.file,
    }


def _print_table(cells: list[Cell], unit: Unit) -> None:
    rows = []
    for cell in cells:
        estimates = [estimate for estimate in (cell.input, cell.label) if estimate is not None]
        numbers = [text for estimate in estimates for text in estimate.texts()[:2]]
        flag = "pinned at ln n" if cell.is_pinned(unit) else _shortfall(cell) and "not converged"
        head = [str(cell.epoch), cell.layer, "{} × {}".format(*cell.shape), f"{cell.sigma:g}"]
        rows.append([*head, *numbers, unit.name, flag])
    measured = ["I(X;T)", "error"] + ["I(Y;T)", "error"] * (cells[0].label is not None)
    output.print_table(["epoch", "layer", "shape", "sigma", *measured, "unit", ""], rows)


def _draw(ax: Any, rows: list[dict[str, Any]], unit: Unit, *, is_sweep: bool) -> None:
    from entromix import plot

    if is_sweep:
        rows = [row | {"layer": f"{row['layer']}, σ = {row['sigma']:g}"} for row in rows]
    else:
        ax.set_title(f"Probed with noise of σ = {rows[0]['sigma']:g}")
    plot.information_plane(rows, ax)
    if any(row["pinned"] for row in rows):
        _mark_ceiling(ax, rows, unit)


def _mark_ceiling(ax: Any, rows: list[dict[str, Any]], unit: Unit) -> None:
    """Draw ln n, and let the vast error bars of pinned values run off the picture."""
    is_plane = rows[0]["label"] is not None
    line, limit = (ax.axvline, ax.set_xlim) if is_plane else (ax.axhline, ax.set_ylim)
    ceiling = math.log(min(row["inputs"] for row in rows if row["pinned"])) / unit.nats
    line(ceiling, color="0.4", linestyle=":", linewidth=1)
    place = ax.get_xaxis_transform() if is_plane else ax.get_yaxis_transform()
    at = (ceiling, 0.02) if is_plane else (0.02, ceiling)
    ax.text(*at, " ln n", transform=place, color="0.4", verticalalignment="bottom")

    def reach(key: str) -> float:
        return max(row[key] + row[f"{key}_error"] * (not row["pinned"]) for row in rows)

    limit(0, 1.1 * max(ceiling, reach("input")))
    if is_plane:
        ax.set_ylim(0, 1.1 * reach("label") or None)

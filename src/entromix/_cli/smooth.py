"""`entromix smooth`."""

from typing import Annotated

from typer import Argument, Option

from entromix._cli import flags, output, pictures
from entromix._estimate import Estimate
from entromix._files import read_table
from entromix._files.labels import split_key
from entromix.smoothed._job import Job


def smooth(
    table: Annotated[
        str, Argument(help="Points as text, .npy, .npz or .mat; - for standard input.")
    ],
    sigma: Annotated[
        list[str],
        Option(help="The noise's standard deviation. Several, as in 0.1,0.2,0.5, make a sweep."),
    ],
    alphabet: Annotated[
        bool, Option("--alphabet", help="The rows are the whole distribution, not a sample.")
    ] = False,
    labels: flags.Labels = None,
    estimator: Annotated[
        str, Option(help="jackknife, or plugin for no bias correction.")
    ] = "jackknife",
    key: flags.Key = None,
    columns: flags.Columns = None,
    header: flags.Header = None,
    decimal: flags.Decimal = None,
    transpose: flags.Transpose = False,
    tol: flags.Tol = None,
    rtol: flags.Rtol = None,
    draws: flags.Draws = None,
    method: flags.Method = "auto",
    base: flags.Base = None,
    seed: flags.Seed = 0,
    device: flags.Device = None,
    scheduler: flags.Scheduler = None,
    progress: flags.Bar = None,
    plot: flags.Plot = None,
    as_json: flags.Json = False,
) -> None:
    """The entropy of a sample's population under Gaussian noise, and the information left.

    With --labels, the information is about the label, and input_information about the point.

    \b
    Examples:
      entromix smooth activations.csv --sigma 0.1
      entromix smooth iris.csv --sigma 0.1,0.3,1 --labels species --plot sweep.png
    """
    sigmas = flags.sigmas(",".join(sigma))
    inputs = [str(split_key(name)[0]) for name in (table, labels) if name]
    flags.check_outputs(inputs, plot=plot)
    points = read_table(
        table,
        key=key,
        columns=columns,
        labels=labels,
        header=header,
        decimal=decimal,
        transpose=transpose,
    )
    keywords = flags.keywords(tol, rtol, draws, method, base, seed, progress, device)
    with flags.executor(scheduler) as executor:
        keywords["executor"] = executor
        job = Job.over(points.values, sigmas, None)
        h, i = job.estimates(["entropy", "information"], estimator, alphabet, **keywords)
        results = {"entropy": h, "information": i}
        if points.labels is not None:
            job = Job.over(points.values, sigmas, None, points.labels)
            (label,) = job.estimates(["information"], estimator, alphabet, **keywords)
            results |= {"information": label, "input_information": i}
    output.remark(points.description)
    _print(sigmas, results, as_json)
    if plot is not None:
        _draw(plot, sigmas, results)


def _print(sigmas: list[float], results: dict[str, Estimate], as_json: bool) -> None:
    levels = [{name: e.at(k) for name, e in results.items()} for k in range(len(sigmas))]
    if len(sigmas) == 1:
        (output.print_json if as_json else output.print_estimates)(levels[0])
    elif as_json:
        output.print_json({"sigma": sigmas, **results})
    else:
        rows = [
            [f"{level:g}", name, *e.texts(), e.unit, "" if e.converged else "not converged"]
            for level, estimates in zip(sigmas, levels, strict=True)
            for name, e in estimates.items()
        ]
        output.print_table(["sigma", "", "value", "error", "lower", "upper", "unit", ""], rows)


def _draw(path: str, sigmas: list[float], results: dict[str, Estimate]) -> None:
    from entromix.plot import sweep

    titles = list(results)
    if "input_information" in results:
        titles[1:] = "information about the label", "information about the point"
    with pictures.drawing(path, columns=len(results)) as axes:
        for ax, title, estimates in zip(axes, titles, results.values(), strict=True):
            sweep(sigmas, estimates, ax, quantity=title)

"""`entromix entropy`."""

from typing import Annotated

from typer import Argument

from entromix._cli import flags, output, pictures
from entromix._files import read_mixture
from entromix._measures.entropy import entropy_and_information


def entropy(
    mixture: Annotated[
        str, Argument(help="A mixture as JSON, .npz or .mat; - for standard input.")
    ],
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
    """The entropy of a mixture, and the information about its component.

    \b
    Example:
      entromix entropy mixture.json --tol 1e-6 --plot mixture.png
    """
    flags.check_outputs([mixture], plot=plot)
    m = read_mixture(mixture)
    keywords = flags.keywords(tol, rtol, draws, method, base, seed, progress, device)
    with flags.executor(scheduler) as executor:
        keywords["executor"] = executor
        h, i = entropy_and_information(m, **keywords)
    output.remark(f"{mixture}: {m}")
    (output.print_json if as_json else output.print_estimates)({"entropy": h, "information": i})
    if plot is not None:
        from entromix.plot import overview

        with pictures.drawing(plot, columns=2) as axes:
            overview(m, axes)

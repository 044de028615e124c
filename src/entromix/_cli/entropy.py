"""`entromix entropy`."""

from typing import Annotated

from typer import Argument

from entromix._cli import flags, output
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
    progress: flags.Bar = None,
    as_json: flags.Json = False,
) -> None:
    """The entropy of a mixture, and the information about its component.

    \b
    Example:
      entromix entropy mixture.json --tol 1e-6
    """
    m = read_mixture(mixture)
    h, i = entropy_and_information(
        m, **flags.keywords(tol, rtol, draws, method, base, seed, progress, device)
    )
    output.remark(f"{mixture}: {m}")
    (output.print_json if as_json else output.print_estimates)({"entropy": h, "information": i})

"""`entromix distance`."""

import os
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from typer import Argument, Option

from entromix._cli import flags, output
from entromix._estimate import Estimate
from entromix._families import CorrelatedGaussian, Gaussian
from entromix._files import read_mixture, read_table
from entromix._files.labels import split_key
from entromix._files.mixture import recognise
from entromix._measures import divergences
from entromix._measures.options import Keywords
from entromix._measures.transport import wasserstein
from entromix._measures.two_sample import two_sample_test
from entromix._mixture import Mixture, smooth

MEASURES = ("kl", "cross_entropy", "js", "tv", "chi2", "w1", "w2")
_DEFAULT = ("kl", "js", "tv")
_FILE = "A mixture file or a table; FILE:NAME picks an array, and - is standard input."


def distance(
    a: Annotated[str, Argument(help=_FILE)],
    b: Annotated[str, Argument(help="The same. It is q in KL(p‖q) and χ²(p‖q).")],
    sigma: Annotated[
        float | None, Option(help="The standard deviation of the noise added to each table.")
    ] = None,
    measure: Annotated[
        list[str] | None,
        Option(help=f"Any of {', '.join(MEASURES)}, or all. The default is {','.join(_DEFAULT)}."),
    ] = None,
    smooth_mixtures: Annotated[
        bool, Option("--smooth-mixtures", help="Add the noise to Gaussian mixtures too.")
    ] = False,
    test: Annotated[
        bool, Option("--test", help="Test whether two tables differ by more than chance.")
    ] = False,
    permutations: Annotated[int, Option(min=1, help="The relabellings that --test tries.")] = 999,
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
    as_json: flags.Json = False,
) -> None:
    """Distances between two mixtures, two samples under noise, or one of each.

    \b
    Examples:
      entromix distance p.json q.json --measure kl,w2
      entromix distance before.csv after.csv --sigma 0.5 --test
    """
    names = _chosen(measure)
    if a == b == "-":
        raise ValueError("only one of A and B can be standard input")
    reading = {"columns": columns, "header": header, "decimal": decimal, "transpose": transpose}
    inputs = [_read(path, sigma, key, reading) for path in (a, b)]
    tables = [x for x in inputs if not isinstance(x, Mixture)]
    if test and len(tables) < 2:
        raise ValueError("--test relabels points, so it needs two tables")
    if smooth_mixtures and sigma is None:
        raise ValueError("--smooth-mixtures needs --sigma")
    if sigma is not None and not (tables or smooth_mixtures):
        raise ValueError("--sigma smooths tables; leave it out, or give --smooth-mixtures too")
    p, q = (_law(x, path, sigma, smooth_mixtures) for x, path in zip(inputs, (a, b), strict=True))
    if p.dimension != q.dimension:
        raise ValueError(
            f"{a} has dimension {p.dimension}, but {b} has dimension {q.dimension}; "
            "choose matching columns with --columns, or give --transpose"
        )
    results: dict[str, Any] = {}
    with flags.executor(scheduler) as executor:
        for name in names:
            keywords = flags.keywords(tol, rtol, draws, method, base, seed, progress, device)
            results[name] = _measured(name, p, q, keywords | Keywords(executor=executor))
            if results[name].note and results[name].converged:
                output.remark(f"{name}: {results[name].note}")
        outcome = None
        if test:
            bar = flags.bar(progress, "Relabelling")
            outcome = two_sample_test(
                tables[0],
                tables[1],
                sigma,
                permutations=permutations,
                rng=seed,
                executor=executor,
                progress=bar,
            )
    if as_json:
        output.print_json(results | ({"test": vars(outcome)} if outcome else {}))
        return
    output.print_estimates(results)
    if outcome:
        print(f"\nPermutation test: {outcome}")


def _chosen(measure: list[str] | None) -> list[str]:
    words = ",".join(measure or _DEFAULT).lower().replace("-", "_").replace(",", " ").split()
    if unknown := [word for word in words or [""] if word not in (*MEASURES, "all")]:
        raise ValueError(f"--measure takes {', '.join(MEASURES)} or all, but got {unknown[0]!r}")
    return list(dict.fromkeys(MEASURES if "all" in words else words))


def _read(
    name: str, sigma: float | None, key: str | None, reading: dict[str, Any]
) -> Mixture | np.ndarray:
    path, own_key = split_key(name)
    if path == "-" or not os.path.isfile(path):  # a pipe cannot be read twice
        is_mixture = sigma is None
    else:
        is_mixture, key = recognise(path, own_key or key)
    if is_mixture:
        return read_mixture(path)
    table = read_table(path, key=own_key or key, **reading)
    if sigma is None:
        raise ValueError(f"{name} is a table of points; give --sigma, the noise to smooth it with")
    output.remark(table.description)
    return table.values


def _law(given: Mixture | np.ndarray, name: str, sigma: float | None, is_noisy: bool) -> Mixture:
    if not isinstance(given, Mixture):
        return smooth(given, sigma)
    if sigma is None or not is_noisy:
        output.remark(f"{name}: {given}" + ("" if sigma is None else ", with no noise added"))
        return given
    output.remark(f"{name}: {given}, plus the noise")
    noise = smooth(np.zeros((1, given.dimension)), sigma).stacks[0]
    return replace(given, stacks=tuple(_widened(stack, noise, name) for stack in given.stacks))


def _widened(stack: Any, noise: Any, name: str) -> Gaussian:
    if isinstance(stack, CorrelatedGaussian):
        cov = stack.cov + np.diag(noise.scale[0] ** 2)
        return CorrelatedGaussian(stack.loc, np.linalg.cholesky(cov), cov)
    if not isinstance(stack, Gaussian):
        raise ValueError(f"--smooth-mixtures takes Gaussians, but {name} has {stack.name} parts")
    return Gaussian(stack.loc, np.hypot(stack.scale, noise.scale))


def _measured(name: str, p: Mixture, q: Mixture, keywords: Keywords) -> Estimate:
    if name not in ("w1", "w2"):
        return getattr(divergences, name)(p, q, **keywords)
    # Transport makes no draws, so flags about them are for the other measures.
    method = "auto" if keywords["method"] in ("sampling", "mc") else keywords["method"]
    return wasserstein(p, q, int(name[1]), **(keywords | Keywords(draws=None, method=method)))

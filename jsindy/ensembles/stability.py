"""Stability selection and achievability maps (Maddu et al., arXiv 1907.07810)."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jsindy import draws
from jsindy.batching import chunk_size, chunked_map
from jsindy.data import read_clock, read_table
from jsindy.data.times import even_step
from jsindy.fitting import fit, prepare
from jsindy.forms import ode
from jsindy.library import LibraryLike, as_library, polynomial
from jsindy.members import ensemble
from jsindy.model import Model
from jsindy.problem import Problem
from jsindy.resampling import Resampler
from jsindy.scores import right_terms
from jsindy.solvers import STLSQ, LeastSquares, Solver
from jsindy.statistics import inclusion
from jsindy.tracing import compiled, hyperparameter


class _Subset(Resampler):
    """`Rows` without replacement, of a size that may be traced."""

    size: Array

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        return draws.smallest(draws.words(key, len(problem.features)), self.size), None


@compiled
def _path(
    problem: Problem,
    solver: Callable[[Array], Solver],
    thresholds: Array,
    rows: Array,
    key: PRNGKeyArray,
    size: int,
) -> Float[Array, "thresholds equations terms"]:
    """Inclusion at each threshold. All thresholds share the same subsamples and their factors."""

    def at(threshold: Array) -> Array:
        return inclusion(
            ensemble(problem, solver(threshold), key=key, size=size, resampler=_Subset(rows))
        )

    return jax.vmap(at)(thresholds)


class Stability(eqx.Module):
    """The outcome of `stability_selection`.

    Attributes:
        model: Plain least squares on the stable terms.
        thresholds: The path.
        inclusion: The share of subsamples that keep each term, at each threshold.
        chosen: The thresholds at which the stable terms are the model's.
    """

    model: Model
    thresholds: Float[Array, " thresholds"]
    inclusion: Float[Array, "thresholds equations terms"]
    chosen: Bool[Array, " thresholds"]


def stability_selection(
    problem: Problem,
    thresholds: ArrayLike,
    *,
    key: PRNGKeyArray,
    size: int = 250,
    solver: Callable[[Array], Solver] = STLSQ,
    min_inclusion: ArrayLike = 0.8,
) -> Stability:
    """Fit `size` random halves of the rows at each threshold, and keep the terms that persist.

    A term is stable at a threshold if at least `min_inclusion` of the halves keep it. The model
    takes the set of stable terms that holds at most thresholds, among those that leave no equation
    empty and are not the whole library. Space the thresholds evenly in their logarithm.
    """
    problem.require_rows("Stability selection")
    thresholds = hyperparameter("thresholds", thresholds)
    problem, _ = prepare(problem, solver(thresholds[0]))
    shares = _path(problem, solver, thresholds, np.int32(len(problem.features) // 2), key, size)
    stable = shares >= min_inclusion
    same = (stable[:, None] == stable).all(axis=(2, 3))
    proper = stable.any(axis=2).all(axis=1) & ~stable.all(axis=(1, 2))
    best = jnp.where(proper, same.sum(axis=1), stable.mean(axis=(1, 2)) / 2).argmax()
    return Stability(
        fit(problem.restrict(stable[best]), LeastSquares()),
        jnp.asarray(thresholds),
        shares,
        same[best],
    )


class Achievability(eqx.Module):
    """The outcome of `achievability`.

    Attributes:
        noise: The noise levels.
        counts: The sample counts.
        success: Whether some threshold gives the true terms.
    """

    noise: Float[Array, " levels"]
    counts: Float[Array, " counts"]
    success: Bool[Array, "levels counts runs"]

    @property
    def share(self) -> Float[Array, "levels counts"]:
        """The share of the runs that succeed."""
        return self.success.mean(axis=-1)


def achievability(
    runs: Any,
    t: Any,
    truth: Model | ArrayLike,
    library: LibraryLike | None = None,
    *,
    noise: ArrayLike,
    counts: ArrayLike,
    thresholds: ArrayLike,
    key: PRNGKeyArray,
    size: int = 10,
    solver: Callable[[Array], Solver] = STLSQ,
    min_inclusion: ArrayLike = 0.8,
    derivative: Callable[[Any, Any], Any] | None = None,
) -> Achievability:
    """Map where the true terms can be found at all, over noise level, sample count and start.

    Each run gets fresh noise at each level, and is differentiated whole. Each of `size` members
    then fits `count` rows drawn without replacement. It is a success if, at some threshold, the
    terms that at least `min_inclusion` of them keep are exactly the true ones.

    Args:
        runs: Clean runs of one length, (runs, time, state): one from each start.
        t: Their times or step.
        truth: The true model, or its coefficients over the library.
        library: As in `ode`.
        noise: Levels, as shares of each state's standard deviation.
        counts: Numbers of rows.
        thresholds: The values to give `solver`.
        key: For the noise and the subsamples.
        size: Members in each ensemble.
        solver: A function from a threshold to a solver.
        min_inclusion: The share of members that must keep a term.
        derivative: As in `ode`.
    """
    if len(shapes := {np.shape(run) for run in runs}) != 1:
        raise ValueError(f"The runs must have one shape, not {sorted(shapes)}.")
    clean = jnp.stack(
        [
            jnp.asarray(table.values, table.dtype)
            for table in (read_table(run, "runs") for run in runs)
        ]
    )
    grids = (
        hyperparameter("noise", noise),
        hyperparameter("counts", counts, low=1, high=clean.shape[1]),
        hyperparameter("thresholds", thresholds),
        hyperparameter("min_inclusion", min_inclusion, high=1),
    )
    clock = read_clock(t, clean.shape[1]).times
    library = polynomial(2) if library is None else as_library(library)
    truth = truth if isinstance(truth, Model) else np.asarray(truth)
    success = _achievability(
        clean, even_step(clock) or clock, truth, library, derivative, solver, grids, key, size
    )
    return Achievability(jnp.asarray(grids[0]), jnp.asarray(grids[1]), success)


@compiled
def _achievability(
    runs: Array,
    t: Any,
    truth: Any,
    library: Any,
    derivative: Any,
    solver: Any,
    grids: Any,
    key: PRNGKeyArray,
    size: int,
) -> Array:
    levels, counts, thresholds, least = grids
    names = truth.names if isinstance(truth, Model) else None

    def case(pair: tuple[Array, Array]) -> Array:
        x, level = runs[pair[0] % len(runs)], levels[pair[0] // len(runs)].astype(runs.real.dtype)
        x += level * x.std(axis=0) * jax.random.normal(pair[1][0], x.shape, x.dtype)
        problem = ode(x, t, library, derivative=derivative, names=names)
        shares = jax.vmap(lambda rows: _path(problem, solver, thresholds, rows, pair[1][1], size))(
            counts
        )
        # The slack keeps 8 members of 10 from falling short of 0.8 by rounding.
        stable = Model(
            1.0 * (shares >= least - 1e-6), jnp.zeros(shares.shape[:2], int), problem.system
        )
        return right_terms(stable, truth).any(axis=1)

    cases = len(levels) * len(runs)
    success = chunked_map(
        case,
        (jnp.arange(cases), jax.random.split(key, (cases, 2))),
        chunk_size(len(counts) * size * runs[0].size * 4),
    )
    return success.reshape(len(levels), len(runs), -1).swapaxes(1, 2)

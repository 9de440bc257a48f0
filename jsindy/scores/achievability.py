"""Where the true terms can be found at all (Maddu et al., arXiv 1907.07810)."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jsindy._numerics.batching import chunk_size, chunked_map
from jsindy._numerics.compilation import compiled
from jsindy._numerics.tracing import hyperparameter
from jsindy.core.model import Model
from jsindy.data.tables import read_table
from jsindy.data.times import even_step, read_clock
from jsindy.ensembles.stability import inclusion_path
from jsindy.forms.strong import ode
from jsindy.library.base import LibraryLike, as_library
from jsindy.library.families import polynomial
from jsindy.scores.truth import right_terms
from jsindy.solvers.base import Solver
from jsindy.solvers.stlsq import STLSQ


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
        shares = jax.vmap(
            lambda rows: inclusion_path(problem, solver, thresholds, rows, pair[1][1], size)
        )(counts)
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

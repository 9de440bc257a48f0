"""Where the true terms can be found at all (Maddu et al., arXiv 1907.07810)."""

from collections.abc import Callable, Iterable, Sequence

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, PRNGKeyArray

from jsindy._numerics import chunk_size, chunked_map, hyperparameter
from jsindy.core import Model, System, kernel
from jsindy.data import TableLike, TimesLike, even_step, read_clock, read_record, read_table
from jsindy.ensembles.stability import inclusion_path
from jsindy.forms.rows import describe_system
from jsindy.forms.strong import ode_problem
from jsindy.library import LibraryLike
from jsindy.scores.truth import same_terms, true_table
from jsindy.solvers import STLSQ, Solver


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
    runs: Iterable[TableLike],
    t: TimesLike,
    truth: Model | TableLike,
    library: LibraryLike | None = None,
    *,
    noise: ArrayLike | Sequence[float],
    counts: ArrayLike | Sequence[int],
    thresholds: ArrayLike | Sequence[float],
    key: PRNGKeyArray,
    size: int = 10,
    solver: Callable[[Array], Solver] = STLSQ,
    min_inclusion: ArrayLike = 0.8,
    derivative: Callable[..., ArrayLike] | None = None,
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

    Returns:
        An `Achievability`: the `success` over (levels, counts, runs), and its `share` over (levels,
        counts).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> grids = {"noise": [0.0], "counts": [1, 50], "thresholds": [0.1]}
        >>> found = js.achievability([np.exp(-t)], t, [[0, -1, 0]], key=jax.random.key(0), **grids)
        >>> found.share.tolist()  # One row cannot tell three terms apart.
        [[0.0, 1.0]]
    """
    tables = [read_table(run, "runs") for run in runs]
    if len(shapes := {table.values.shape for table in tables}) != 1:
        raise ValueError(f"The runs must have one shape, not {sorted(shapes)}.")
    clean = jnp.stack([jnp.asarray(table.values, table.dtype) for table in tables])
    noise = hyperparameter("noise", noise)
    counts = hyperparameter("counts", counts, low=1, high=clean.shape[1])
    thresholds = hyperparameter("thresholds", thresholds)
    least = hyperparameter("min_inclusion", min_inclusion, high=1)
    clock = read_clock(t, clean.shape[1])
    names = truth.names if isinstance(truth, Model) else None
    system = describe_system(read_record(tables[0].values, 1.0, names=names), library, "ode")
    true, times = (
        true_table(system, truth),
        (even_step(clock.times) or clock.times, clock.origin * 1.0),
    )
    grids = noise, counts, thresholds, least
    success = _achievability(system, clean, times, true, derivative, solver, grids, key, size)
    return Achievability(jnp.asarray(noise), jnp.asarray(counts), success)


@kernel
def _achievability(
    system: System,
    runs: Array,
    clock: tuple[Array, Array],
    true: Array,
    derivative: Callable[..., ArrayLike] | None,
    solver: Callable[[Array], Solver],
    grids: tuple[Array, ...],
    key: PRNGKeyArray,
    size: int,
) -> Array:
    levels, counts, thresholds, least = grids

    def case(pair: tuple[Array, Array]) -> Array:
        place, keys = pair
        x, level = runs[place % len(runs)], levels[place // len(runs)].astype(runs.real.dtype)
        x += level * x.std(axis=0) * jax.random.normal(keys[0], x.shape, x.dtype)
        record = read_record(x, clock[0], names=system.states)._replace(origins=clock[1:])
        problem = ode_problem(record, system, derivative)
        path = jax.vmap(lambda n: inclusion_path(problem, solver, thresholds, n, keys[1], size))
        # The slack keeps 8 members of 10 from falling short of 0.8 by rounding.
        return same_terms(path(counts) >= least - 1e-6, true).any(axis=1)

    count = len(levels) * len(runs)
    cases = jnp.arange(count), jax.random.split(key, (count, 2))
    success = chunked_map(case, cases, chunk_size(len(counts) * size * runs[0].size * 4))
    return success.reshape(len(levels), len(runs), -1).swapaxes(1, 2)

"""Thousands of resampled fits in one call."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, PRNGKeyArray, PyTree

from jsindy._numerics import chunk_size, chunked_map, concrete, member_footprint, share_table
from jsindy.core import Model, Problem, kernel, usable
from jsindy.data import limits
from jsindy.ensembles.resampling import FirstRows, Resampler, Rows, with_names
from jsindy.fitting.diagnosis import announce
from jsindy.fitting.single import padded, with_prepared
from jsindy.solvers import Solver
from jsindy.solvers.solve import assemble, solve_rows


def ensemble(
    problem: Problem,
    solver: Solver | None = None,
    *,
    key: PRNGKeyArray,
    size: int = 1000,
    resampler: Resampler | None = None,
    chunk: int | None = None,
    mesh: Mesh | None = None,
) -> Model:
    """Fit `size` resamples of the problem.

    Member i solves min Σₖ wᵢₖ ‖yₖ − Θₖξ‖² with the solver's sparsity, where wᵢₖ is how often it
    drew row k.

    A member that fails has NaN coefficients and says why in its status. Member i is drawn by
    `resampler.draw(jax.random.split(key, size)[i], problem)`. With no solver, every member inherits
    the verdict on the fit to all rows, and a concrete call warns as `fit` does.

    Args:
        problem: From `ode`, `weak` or another formulation.
        solver: As in `fit`. With none, weak rows are whitened first, and intervals are calibrated.
        key: A JAX random key. The same key gives the same members.
        size: The number of members.
        resampler: `Rows()` by default; or `Blocks`, `Runs` or `DropTerms`.
        chunk: How many members are fitted at a time. It bounds memory and changes no result.
        mesh: Devices to spread the members over. It changes no result.

    Returns:
        A `Model` whose coefficients are (size, equations, terms).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> models = js.ensemble(js.ode(np.exp(-t), t), js.STLSQ(0.1), key=jax.random.key(0))
        >>> print(models.shape, js.aggregate(models))
        (1000,) x0' = -1.000 x0
    """
    if size < 1 or size != int(size) or (chunk is not None and chunk < 1):
        raise ValueError(f"size and chunk must be whole numbers from 1 up, not {size} and {chunk}.")
    limits.check_numbers("The ensemble", "Use fewer members.", int(size), *problem.system.shape)

    def run(problem: Problem, solver: Solver) -> Model:
        count, draws = len(problem.features), resampler or Rows()
        if draws == Rows() and (rows := padded(problem, solver, int(size))) is not problem:
            problem, draws = rows, FirstRows.of(count)
        return _ensemble(problem, solver, with_names(draws, problem), key, int(size), chunk, mesh)

    models, verdict = with_prepared(problem, solver, run)
    if concrete(models):
        statuses = np.asarray(models.status)
        if not usable(statuses).any() or (verdict is not None and statuses.all()):
            announce(problem, models[int(statuses.argmin())], verdict=verdict)
    return models


def over_members[T](
    function: Callable[[Array | None, Array | None, PyTree], T],
    problem: Problem,
    resampler: Resampler,
    key: PRNGKeyArray,
    size: int,
    chunk: int | None,
    items: PyTree = None,
    mesh: Mesh | None = None,
) -> T:
    """Map `function(row weights, term mask, item)` over the members that the key draws."""

    def member(pair: tuple[PRNGKeyArray, PyTree]) -> T:
        weights, offered = resampler.draw(pair[0], problem)
        weights = None if weights is None else weights.astype(problem.features.real.dtype)
        return function(weights, offered, pair[1])

    columns, targets = problem.features.shape[1], problem.targets.shape[1]
    footprint = max(member_footprint(problem.table), targets * columns**2)
    # A few members for each column fill the matrix product. More only leave the cache.
    chunk = chunk or chunk_size(footprint, 16 * (columns + targets))
    return chunked_map(member, (jax.random.split(key, size), items), chunk, mesh)


@kernel
def _ensemble(
    problem: Problem,
    solver: Solver,
    resampler: Resampler,
    key: PRNGKeyArray,
    size: int,
    chunk: int | None,
    mesh: Mesh | None,
) -> Model:
    shared = share_table(problem.table)

    def member(weights: Array | None, offered: Array | None, _: None) -> Model:
        model = assemble(problem, *solve_rows(problem, solver, weights, offered, shared))
        offered = jnp.ones(problem.system.shape, bool) & (True if offered is None else offered)
        return model.replace(offered=offered, standard_errors=None)

    return over_members(member, problem, resampler, key, size, chunk, mesh=mesh)

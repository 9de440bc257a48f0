"""Fit polynomial dynamics to POD coordinates, and predict in the full space."""

from collections.abc import Callable, Sequence
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from jsindy._numerics import namespace, unless_traced
from jsindy.core import Model, Problem
from jsindy.data import Record, RunsLike, TableLike, TimesLike, read_record
from jsindy.errors import FitError
from jsindy.fitting import single
from jsindy.fitting.sweeps import sweep
from jsindy.forms.rows import describe_system, sample_rows
from jsindy.forms.strong import Sampled, map_problem, ode_problem
from jsindy.rom.basis import Basis, as_runs
from jsindy.rom.operators import LETTERS, Operators, operator_terms
from jsindy.rom.rates import default_rates
from jsindy.scores.runs import record_run_error
from jsindy.simulation.runs import Run, simulate
from jsindy.solvers import LeastSquares, Solver, Tikhonov


class ReducedModel(eqx.Module):
    """A model of POD coordinates, with their basis. The model may be an ensemble or a sweep.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> rom = js.rom.fit(x, t, js.rom.pod(x, 1), "A")
        >>> print(np.round(rom.simulate([3, 4], t).states[-1].tolist(), 2))  # exp(-2) of the start
        [0.41 0.54]
    """

    basis: Basis
    model: Model

    @property
    def operators(self) -> dict[str, Array]:
        """The matrices of q' = c + Aq + H(q⊗q) + G(q⊗q⊗q) + Bu + N(u⊗q), by letter.

        H and G act on each product once, in opinf's order.
        """
        system, found = self.model.system, {}
        place = {term: j for j, term in enumerate(system.terms.members)}
        degree = max(len(term.factors) for term in place)
        for letter in LETTERS[: degree + 1] + "BN":
            terms = operator_terms(letter, system.states, system.inputs)
            if terms and all(term in place for term in terms):
                matrix = self.model.coefficients[..., np.array([place[term] for term in terms])]
                found[letter] = matrix[..., 0] if letter == "c" else matrix
        return found

    def simulate(self, x0: TableLike, t: TimesLike, **options: Any) -> Run:
        """`js.simulate` from a full state, with full states returned."""
        run = simulate(self.model, self.basis.compress(x0), t, **options)
        return Run(self.basis.decompress(run.states), run.status, run.t)


def _record(
    x: RunsLike, t: TimesLike | None, basis: Basis, u: RunsLike | None, x_dot: RunsLike | None
) -> Record:
    def compress(data: RunsLike, rates: bool) -> Array | list[Array]:
        runs = as_runs(data)
        reduced = [basis.compress(run, rates=rates) for run in runs]
        return reduced[0] if runs[0] is data else reduced

    q, q_dot = compress(x, False), None if x_dot is None else compress(x_dot, True)
    names = [f"q{i}" for i in range(basis.rank)]
    record = read_record(q, 1.0 if t is None else t, u=u, x_dot=q_dot, names=names)
    return record.steps_only() if t is None else record


def _problem(
    record: Record, discrete: bool, operators: str, derivative: Callable[..., ArrayLike] | None
) -> Problem:
    library = Operators(operators, len(record.states))
    system = describe_system(record, library, "map" if discrete else "ode")
    if discrete:
        return map_problem(record, system)
    if derivative is not None or any(part.x_dot.size for part in record.segments):
        return ode_problem(record, system, derivative)
    record = record.at_least(3, "the derivative")
    values = [namespace(part.x, part.u).hstack([part.x, part.u]) for part in record.segments]
    rows = sample_rows(record, system, values, default_rates(record))
    return Sampled.holding(record, rows.replace(differenced=True))


def problem(
    x: RunsLike,
    t: TimesLike | None,
    basis: Basis,
    operators: str = "cAH",
    *,
    u: RunsLike | None = None,
    x_dot: RunsLike | None = None,
    derivative: Callable[..., ArrayLike] | None = None,
) -> Problem:
    """The regression of operator inference, for `js.fit`, `js.ensemble` or `js.select`.

    Args:
        x: Full snapshots, (time, state), or a list of runs.
        t: The times or the step; None for a discrete model.
        basis: From `pod`.
        operators: Any of c (constant), A (linear), H (quadratic), G (cubic), B (input) and
            N (state times input).
        u: Inputs, a row for each snapshot.
        x_dot: The full snapshots' time derivatives, if known.
        derivative: As in `js.ode`. By default, differences of sixth order on smooth snapshots, and
            of second order on noisy ones and on runs of fewer than seven.

    Returns:
        Rows for q' = c + Aq + H(q⊗q) + G(q⊗q⊗q) + Bu + N(u⊗q), where q is `basis.compress(x)`. The
        features are (rows, terms) and the targets (rows, rank).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> js.rom.problem(x, t, js.rom.pod(x, 1), "cAH").terms
        ('1', 'q0', 'q0^2')
    """
    return _problem(_record(x, t, basis, u, x_dot), t is None, operators, derivative)


def fit(
    x: RunsLike,
    t: TimesLike | None,
    basis: Basis,
    operators: str = "cAH",
    solver: Solver | None = None,
    **data: Any,
) -> ReducedModel:
    """Build a `problem` and solve it, by `LeastSquares()` unless a solver is given.

    `data` are its `u`, `x_dot` and `derivative`.

    Returns:
        A `ReducedModel`. Its `operators` have a row for each mode: A is (rank, rank).

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> print(js.rom.fit(x, t, js.rom.pod(x, 1), "A").model)
        q0' = -1.000 q0
    """
    model = single.fit(problem(x, t, basis, operators, **data), solver or LeastSquares())
    return ReducedModel(basis, model)


class Search(eqx.Module):
    """The outcome of `search`.

    Attributes:
        model: The stable candidate that follows the snapshots best.
        gamma: Its regulariser.
        index: Its place among the candidates.
        errors: Each candidate's relative error over the snapshots; infinite if it is unstable.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> found = js.rom.search(x, t, js.rom.pod(x, 1), "A", [10, 0.001])
        >>> int(found.index), found.errors.shape
        (1, (2,))
    """

    model: ReducedModel
    gamma: Float[Array, "..."]
    index: Int[Array, ""]
    errors: Float[Array, " candidates"]


@unless_traced
def _require_a_stable_one(errors: Array) -> None:
    if not np.isfinite(np.asarray(errors)).any():
        raise FitError("Every candidate is unstable. Try larger gammas, or a lower rank.")


def search(
    x: RunsLike,
    t: TimesLike | None,
    basis: Basis,
    operators: str,
    gammas: ArrayLike | Sequence[ArrayLike | Sequence],
    *,
    horizon: float = 2.0,
    growth: float = 3.0,
    u: RunsLike | None = None,
    x_dot: RunsLike | None = None,
    derivative: Callable[..., ArrayLike] | None = None,
    **options: Any,
) -> Search:
    """Fit a `Tikhonov` model for each of `gammas`, simulate all at once, and keep the best.

    The arguments are those of `problem`, and:

    Args:
        gammas: The candidates along the first axis: numbers, diagonals or matrices.
        horizon: Each run is simulated for this many times its length, with the last input held.
        growth: A candidate is unstable if its coordinates pass this many times their largest.
        **options: For `js.simulate`, such as a stiff `solver`.

    Returns:
        A `Search`: the best `model`, and the `errors` over (candidates,). On concrete data it
        raises `FitError` if none is stable.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> x = np.outer(np.exp(-t), [3, 4])
        >>> found = js.rom.search(x, t, js.rom.pod(x, 1), "A", [10, 0.001])
        >>> print(found.model.model)
        q0' = -1.000 q0
    """
    record = _record(x, t, basis, u, x_dot)
    models = sweep(_problem(record, t is None, operators, derivative), Tikhonov, gamma=gammas)
    errors = record_run_error(models, record, pooled=True, **options)
    largest = max(jnp.abs(part.x).max() for part in record.segments)
    for part in record.segments:
        count = round(horizon * len(part.t))
        times = count if t is None else np.linspace(0, horizon * (part.t[-1] - part.t[0]), count)
        inputs = None if u is None else part.u[np.minimum(np.arange(count), len(part.u) - 1)]
        states = simulate(models, part.x[0], times, u=inputs, **options).states
        errors = jnp.where((jnp.abs(states) <= growth * largest).all(axis=(1, 2)), errors, jnp.inf)
    _require_a_stable_one(errors)
    best = errors.argmin()
    return Search(ReducedModel(basis, models[best]), jnp.asarray(gammas)[best], best, errors)

"""Fit polynomial dynamics to POD coordinates, and predict in the full space."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jsindy._numerics.tracing import concrete, namespace
from jsindy.core.model import Model
from jsindy.core.problem import Problem
from jsindy.data import Record, read_record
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
    """A model of POD coordinates, with their basis. The model may be an ensemble or a sweep."""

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

    def simulate(self, x0: Any, t: Any, **options: Any) -> Run:
        """`js.simulate` from a full state, with full states returned."""
        run = simulate(self.model, self.basis.compress(x0), t, **options)
        return Run(self.basis.decompress(run.states), run.status, run.t)


def _record(x: Any, t: Any, basis: Basis, u: Any, x_dot: Any) -> Record:
    def compress(data: Any, rates: bool) -> Any:
        runs = [basis.compress(run, rates=rates) for run in as_runs(data)]
        return runs[0] if as_runs(data)[0] is data else runs

    record = read_record(
        compress(x, False),
        1.0 if t is None else t,
        u=u,
        x_dot=None if x_dot is None else compress(x_dot, True),
        names=[f"q{i}" for i in range(basis.rank)],
    )
    return record.steps_only() if t is None else record


def _problem(record: Record, discrete: bool, operators: str, derivative: Any) -> Problem:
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
    x: Any,
    t: Any,
    basis: Basis,
    operators: str = "cAH",
    *,
    u: Any = None,
    x_dot: Any = None,
    derivative: Callable[[Any, Any], Any] | None = None,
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
    """
    return _problem(_record(x, t, basis, u, x_dot), t is None, operators, derivative)


def fit(
    x: Any, t: Any, basis: Basis, operators: str = "cAH", solver: Solver | None = None, **data: Any
) -> ReducedModel:
    """Build that `problem` and solve it, by `LeastSquares()` unless a solver is given."""
    return ReducedModel(
        basis, single.fit(problem(x, t, basis, operators, **data), solver or LeastSquares())
    )


class Search(eqx.Module):
    """The outcome of `search`.

    Attributes:
        model: The stable candidate that follows the snapshots best.
        gamma: Its regulariser.
        index: Its place among the candidates.
        errors: Each candidate's relative error over the snapshots; infinite if it is unstable.
    """

    model: ReducedModel
    gamma: Array
    index: Int[Array, ""]
    errors: Float[Array, " candidates"]


def search(
    x: Any,
    t: Any,
    basis: Basis,
    operators: str,
    gammas: Any,
    *,
    horizon: float = 2.0,
    growth: float = 3.0,
    u: Any = None,
    x_dot: Any = None,
    derivative: Callable[[Any, Any], Any] | None = None,
    **options: Any,
) -> Search:
    """Fit a `Tikhonov` model for each of `gammas`, simulate all at once, and keep the best.

    The arguments are those of `problem`, and:

    Args:
        gammas: The candidates along the first axis: numbers, diagonals or matrices.
        horizon: Each run is simulated for this many times its length, with the last input held.
        growth: A candidate is unstable if its coordinates pass this many times their largest.
        **options: For `js.simulate`, such as a stiff `solver`.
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
    if concrete(errors) and not np.isfinite(errors).any():
        raise FitError("Every candidate is unstable. Try larger gammas, or a lower rank.")
    best = errors.argmin()
    return Search(ReducedModel(basis, models[best]), jnp.asarray(gammas)[best], best, errors)

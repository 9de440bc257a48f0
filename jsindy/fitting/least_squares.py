"""Any solver on plain matrices, with residuals and condition numbers."""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Inexact, Int

from jsindy._numerics import Data, unless_traced
from jsindy.core import Model, Problem, Reduced, Status, System, kernel
from jsindy.data import TableLike, is_bare, read_numbers, read_table, refuse_missing
from jsindy.errors import FitError
from jsindy.fitting.diagnosis import announce, ill_conditioned
from jsindy.fitting.single import padded, prepare
from jsindy.library import identity
from jsindy.solvers import TSVD, LeastSquares, Solver, Tikhonov
from jsindy.solvers.solve import assemble, solve_rows


class LeastSquaresResult(Data):
    """What `lstsq` returns. Condition numbers are in the user's units, and computed when read.

    Attributes:
        coefficients: A row for each target.
        status: A `Status` code.
        residuals: ‖aξ − b‖² for each target.

    Examples:
        >>> result = js.lstsq([[1, 0], [0, 4], [0, 0]], [1, 1, 3])
        >>> print(f"{result.residuals[0]:.2f} {result.condition:.2f}")
        9.00 4.00
    """

    coefficients: Inexact[Array, "*batch targets terms"]
    status: Int[Array, "*batch"]
    residuals: Float[Array, "*batch targets"]
    reduced: Reduced = eqx.field(repr=False)
    solver: Solver = eqx.field(repr=False)

    def _each(self, function: Callable[[Reduced, Any], Array], kind: type = Solver) -> Array:
        if not isinstance(self.solver, kind):
            raise TypeError(f"Only {kind.__name__} has this, not {type(self.solver).__name__}.")
        for _ in range(self.status.ndim):
            function = eqx.filter_vmap(function)
        return function(self.reduced, self.solver)

    @property
    def condition(self) -> Array:
        """Of `a`."""
        return self._each(lambda r, _: _condition(r.features, r.rows))

    @property
    def augmented_condition(self) -> Array:
        """Of [a b], which total least squares works on."""
        return self._each(lambda r, _: _condition(jnp.hstack([r.features, r.targets]), r.rows))

    @property
    def regularised_condition(self) -> Array:
        """Of `a` stacked on a `Tikhonov` solver's Γ: one for each target if they have their own."""
        each = self._each(lambda r, solver: jnp.linalg.cond(solver.stacked(r).features), Tikhonov)
        return each[..., 0] if each.shape[-1] == 1 else each

    @property
    def truncated_condition(self) -> Array:
        """Over the modes that a `TSVD` solver keeps."""
        return self._each(lambda r, s: _condition(r.features, s.count(r, r.allowed[0])[0]), TSVD)


def _condition(matrix: Array, modes: Array) -> Array:
    sizes = jnp.linalg.svdvals(matrix)
    return sizes[0] / sizes[jnp.minimum(modes, len(sizes)).astype(int) - 1]


@functools.lru_cache(maxsize=64)
def _system(terms: tuple[str, ...] | int, targets: tuple[str, ...] | int) -> System:
    """Each side is given by its columns' names, or else by their number."""

    def names(matrix: str, columns: tuple[str, ...] | int) -> tuple[str, ...]:
        if isinstance(columns, tuple):
            return columns
        return tuple(f"{matrix}[:, {j}]" for j in range(columns))

    return System(identity().bind(names("a", terms)), names("b", targets), kind="regression")


def regression(a: TableLike, b: TableLike) -> Problem:
    """The problem a ξ ≈ b on plain matrices, for `fit`, `ensemble`, `sweep` and `select`.

    The columns of DataFrames give their names to the terms and the equations.

    Returns:
        One row for each of theirs.

    Examples:
        >>> problem = js.regression({"p": [1, 0, 1], "q": [0, 1, 1]}, {"y": [2, 3, 5]})
        >>> print(js.fit(problem, js.LeastSquares()))
        y = 2.000 p + 3.000 q
    """
    features, targets = read_table(a, "a"), read_table(b, "b")
    if len(features.values) != len(targets.values):
        raise ValueError(
            f"a has shape {features.values.shape} and b {targets.values.shape}. Both need a "
            "row for each sample: if b has a row for each target, give b.T."
        )
    if not is_bare((a, b)):  # A bare array's NaN is left to the solve, which saves a pass over it.
        refuse_missing(features.values, "a")
        refuse_missing(targets.values, "b")
    dtype = np.result_type(features.dtype, targets.dtype)
    left, right = (table.values.astype(dtype, copy=False) for table in (features, targets))
    system = _system(features.labels or left.shape[1], targets.labels or right.shape[1])
    return Problem.unchecked(features=left, targets=right, system=system)


@kernel
def _lstsq(problem: Problem, solver: Solver) -> tuple[Model, Array, Reduced]:
    reduced, found = solve_rows(problem, solver)
    model = assemble(problem, reduced, found)
    residuals = reduced.squared_residuals(model.coefficients)
    return model, residuals, reduced


def lstsq(a: TableLike, b: TableLike, solver: Solver | None = None) -> LeastSquaresResult:
    """Solve a ξ ≈ b, for `a` (rows, terms) and `b` (rows,) or (rows, targets).

    The solver is `LeastSquares()` by default. Like `fit`, a concrete call raises or warns.

    Returns:
        The coefficients, as (targets, terms), with their residuals and condition numbers.

    Examples:
        >>> result = js.lstsq([[1, 0], [0, 1], [1, 1]], [2, 3, 5])
        >>> print(np.array_str(result.coefficients, precision=3))
        [[2. 3.]]
    """
    problem, solver = prepare(regression(a, b), LeastSquares() if solver is None else solver)
    model, residuals, reduced = _lstsq(padded(problem, solver), solver)
    if problem.features.dtype == np.float32:
        _refuse_rank_lost_to_float32(a, model)
    announce(problem, model)
    return LeastSquaresResult.unchecked(
        coefficients=model.coefficients,
        status=model.status,
        residuals=residuals,
        reduced=reduced,
        solver=solver,
    )


@unless_traced
def _refuse_rank_lost_to_float32(a: TableLike, model: Model) -> None:
    if int(model.status) == Status.NOT_UNIQUE and read_numbers(a, "a").values.dtype == np.float64:
        values = read_table(a, "a").values
        condition = np.linalg.cond(values / (np.linalg.norm(values, axis=0) + 1e-300))
        if condition < 1e13 and len(values) >= values.shape[1]:
            raise FitError(ill_conditioned(condition, np.dtype(np.float32)))

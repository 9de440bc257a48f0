"""The contract between a solver and the rest."""

import abc
from collections.abc import Callable, Sequence
from typing import ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, Inexact

from jsindy._numerics import Data, Module
from jsindy.core import Problem, Reduced

# A hyperparameter that may differ by equation or term: a number, an array or nested lists.
type Numbers = ArrayLike | Sequence[Numbers]


class Solution(Data):
    """A solver's answer.

    Attributes:
        coefficients: Zero on every term that is not allowed.
        status: A `Status` code.
        spread: The standard errors for noise of variance 1, if the answer is plain least squares.
        constrained: Whether known signs and equalities hold. If not, the answer is moved to the
            nearest one on the same terms for which they do.

    Examples:
        >>> found = js.solvers.Solution(jnp.ones((1, 2))).flagged(int(js.Status.NOT_CONVERGED))
        >>> js.Status(int(found.status)).name
        'NOT_CONVERGED'
    """

    coefficients: Inexact[Array, "targets columns"]
    status: ArrayLike = 0
    spread: Float[Array, "targets columns"] | None = None
    constrained: bool = eqx.field(static=True, default=False)

    def flagged(self, status: ArrayLike) -> Self:
        """With the worse of its own status and this one."""
        return self.replace(status=jnp.maximum(self.status, status))


class Solver(Module):
    """Hyperparameters as array fields, and one method.

    Examples:
        >>> class Ridge(js.Solver):
        ...     ridge: jax.Array
        ...
        ...     def solve(self, reduced):
        ...         return js.solvers.refit(reduced.with_ridge(self.ridge))
        >>> result = js.lstsq(np.eye(2), [2.0, 4.0], Ridge(jnp.array(1.0)))
        >>> print(np.array(result.coefficients).round(3))
        [[1. 2.]]
    """

    needs_more_rows_than_terms: ClassVar[bool] = False

    @abc.abstractmethod
    def solve(self, reduced: Reduced) -> Solution:
        """The coefficients. This is traced, so it must be a pure JAX function."""

    @property
    def uses_prices(self) -> bool:
        """Whether it weighs terms against the noise, so that the problem is whitened first."""
        return False

    def freedom(self, reduced: Reduced, coefficients: Array) -> Float[Array, " targets"]:
        """The degrees of freedom that an information criterion charges for."""
        return reduced.cast((coefficients != 0).sum(axis=1))


class RowSolver(Solver):
    """A solver that must see the rows themselves, as a robust one does.

    Examples:
        >>> class SkipFirst(js.solvers.RowSolver):
        ...     def solve_rows(self, problem, weights, reduce):
        ...         reduced = reduce(weights.at[0].set(0))
        ...         return reduced, js.solvers.refit(reduced)
        >>> result = js.lstsq(np.ones(3), [100.0, 1.0, 3.0], SkipFirst())
        >>> print(np.array(result.coefficients).round(3))
        [[2.]]
    """

    def solve(self, reduced: Reduced) -> Solution:
        raise TypeError(f"{type(self).__name__} needs the rows. Give it to `fit` or `ensemble`.")

    @abc.abstractmethod
    def solve_rows(
        self, problem: Problem, weights: Float[Array, " rows"], reduce: Callable[[Array], Reduced]
    ) -> tuple[Reduced, Solution]:
        """The reduced problem that was solved, and its solution. `reduce` takes row weights."""

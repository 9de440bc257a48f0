"""The contract between a solver and the rest."""

import abc
from collections.abc import Callable
from typing import ClassVar

import equinox as eqx
from jaxtyping import Array, ArrayLike, Float, Inexact

from jsindy._numerics.pytrees import Module
from jsindy.core.factor import Reduced
from jsindy.core.problem import Problem


class Solution(Module):
    """A solver's answer.

    Attributes:
        coefficients: Zero on every term that is not allowed.
        status: A `Status` code.
        spread: The standard errors for noise of variance 1, if the answer is plain least squares.
        constrained: Whether known signs and equalities hold. If not, the answer is moved to the
            nearest one on the same terms for which they do.
    """

    coefficients: Inexact[Array, "targets columns"]
    status: ArrayLike = 0
    spread: Float[Array, "targets columns"] | None = None
    constrained: bool = eqx.field(static=True, default=False)


class Solver(Module):
    """Hyperparameters as array fields, and one method."""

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
    """A solver that must see the rows themselves, as a robust one does."""

    def solve(self, reduced: Reduced) -> Solution:
        raise TypeError(f"{type(self).__name__} needs the rows. Give it to `fit` or `ensemble`.")

    @abc.abstractmethod
    def solve_rows(
        self, problem: Problem, weights: Float[Array, " rows"], reduce: Callable[[Array], Reduced]
    ) -> tuple[Reduced, Solution]:
        """The reduced problem that was solved, and its solution. `reduce` takes row weights."""

"""The contract between a solver and the rest."""

import abc
from typing import ClassVar

import equinox as eqx
from jaxtyping import Array, ArrayLike, Float, Inexact

from jsindy.reduced import Reduced


class Solution(eqx.Module):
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


class Solver(eqx.Module):
    """Hyperparameters as array fields, and one method."""

    needs_more_rows_than_terms: ClassVar[bool] = False

    @abc.abstractmethod
    def solve(self, reduced: Reduced) -> Solution:
        """The coefficients. This is traced, so it must be a pure JAX function."""

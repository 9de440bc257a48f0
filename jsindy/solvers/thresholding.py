"""What STLSQ and SR3 share: a threshold in the user's units, or in none."""

import abc
from typing import ClassVar

import equinox as eqx
from jaxtyping import Array

from jsindy.core import Reduced
from jsindy.solvers.base import Solution, Solver


class Thresholding(Solver):
    threshold: Array
    unbias: bool = eqx.field(static=True)
    relative: bool = eqx.field(static=True)
    max_iter: int = eqx.field(static=True)
    needs_more_rows_than_terms: ClassVar[bool] = True

    @abc.abstractmethod
    def solve_in_units(self, reduced: Reduced) -> Solution:
        """Solve with the threshold in the units of `reduced`."""

    def solve(self, reduced: Reduced) -> Solution:
        if not self.relative:
            return self.solve_in_units(reduced)
        normalised, units = reduced.normalised()
        found = self.solve_in_units(normalised)
        # The spread is for noise of variance 1, so the targets' lengths do not enter it.
        spread = None if found.spread is None else found.spread / reduced.scale
        return found.replace(coefficients=found.coefficients * units, spread=spread)

"""What STLSQ and SR3 share: a threshold in the user's units, or in none."""

import abc
import dataclasses
from typing import ClassVar

import equinox as eqx

from jsindy.core.factor import Reduced
from jsindy.solvers.base import Solution, Solver


class Thresholding(Solver):
    relative: eqx.AbstractVar[bool]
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
        return dataclasses.replace(found, coefficients=found.coefficients * units, spread=spread)

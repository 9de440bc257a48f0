"""Integration under inputs that are held between samples. Import it late, as it imports diffrax.

At a sample such an input has two values: the step that ends there needs the old one, and the step
that starts there the new. So the rates are told the middle of their step. diffrax's own
`jump_ts` would skip an instant at each jump, which in float32 adds up over a long record.
"""

from collections.abc import Callable
from typing import Any

import diffrax
from jaxtyping import Array, PyTree


class MidStep(diffrax.AbstractWrappedSolver):
    """A solver that gives the rates its step's middle as `args`, negated if time runs backward."""

    solver: diffrax.AbstractSolver  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def term_structure(self) -> PyTree:  # pyright: ignore[reportIncompatibleVariableOverride]
        return self.solver.term_structure

    @property
    def interpolation_cls(self) -> Callable:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self.solver.interpolation_cls

    def __getattr__(self, name: str) -> Any:
        """diffrax reads and sets these on whatever passes for an implicit or Runge–Kutta solver."""
        if name not in ("root_finder", "scan_kind"):
            raise AttributeError(name)
        return getattr(self.solver, name)

    def order(self, terms: PyTree) -> int | None:
        return self.solver.order(terms)

    def error_order(self, terms: PyTree) -> PyTree:
        return self.solver.error_order(terms)

    def init(self, terms: PyTree, t0: PyTree, t1: PyTree, y0: Array, args: None) -> PyTree:
        return self.solver.init(terms, t0, t1, y0, t0)

    def func(self, terms: PyTree, t0: PyTree, y0: Array, args: None) -> Array:
        return self.solver.func(terms, t0, y0, t0)

    def step(
        self,
        terms: PyTree,
        t0: PyTree,
        t1: PyTree,
        y0: Array,
        args: None,
        solver_state: PyTree,
        made_jump: PyTree,
    ) -> tuple:
        return self.solver.step(terms, t0, t1, y0, (t0 + t1) / 2, solver_state, made_jump=True)

"""diffrax's Tsit5 with its stages written out. Import it late: diffrax takes most of a second.

diffrax runs the stages in a loop, in which a GPU waits on the host. On a CPU that loop is quicker,
since XLA would compute each written-out stage again for every later one.
"""

from typing import Any, ClassVar

import diffrax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array


class _Quartic(diffrax.AbstractLocalInterpolation):
    """Through a step's ends and middle, with the ends' slopes. It is Tsit5's own interpolant."""

    t0: Any  # pyright: ignore
    t1: Any  # pyright: ignore
    y0: Array
    change: Array
    middle: Array  # the change by then
    first: Array  # the slopes, times the step
    last: Array

    def evaluate(self, t0: Any, t1: Any = None, left: bool = True) -> Array:
        length = self.t1 - self.t0
        share = ((t0 - self.t0) / jnp.where(length == 0, 1, length)).astype(self.y0.dtype)
        lean, bend = self.first - self.change, 2 * self.change - self.first - self.last
        bump = 16 * self.middle - 8 * self.change - 4 * lean - 2 * bend
        inner = lean + share * (bend + (1 - share) * bump)
        return self.y0 + share * (self.change + (1 - share) * inner)


class Tsit5(diffrax.AbstractAdaptiveSolver):
    """For one array of states, and a field with no declared jumps."""

    term_structure: ClassVar = diffrax.ODETerm
    interpolation_cls: ClassVar = _Quartic

    def order(self, terms: Any) -> int:
        return 5

    def func(self, terms: Any, t0: Any, y0: Array, args: Any) -> Array:
        return terms.vf(t0, y0, args)

    def init(self, terms: Any, t0: Any, t1: Any, y0: Array, args: Any) -> Array:
        return terms.vf(t0, y0, args)

    def step(
        self, terms: Any, t0: Any, t1: Any, y0: Array, args: Any, solver_state: Any, made_jump: Any
    ) -> Any:
        tableau, step = diffrax.Tsit5.tableau, terms.contr(t0, t1).astype(y0.dtype)
        stages = len(tableau.b_sol)

        def moved(weights: Array, rates: Array) -> Array:
            return step * sum(weights[i] * rates[i] for i in range(stages))

        def stage(state: tuple[Array, Array], row: Any) -> tuple[tuple[Array, Array], None]:
            index, share, weights = row
            change = moved(weights, state[1])
            time = jnp.where(share == 1, t1, t0 + share * (t1 - t0))
            return (change, state[1].at[index].set(terms.vf(time, y0 + change, args))), None

        table = [[*row, *[0] * (stages - len(row))] for row in tableau.a_lower]
        rows = (
            jnp.arange(1, stages),
            jnp.array(list(tableau.c), t0.dtype),
            jnp.array(table, y0.dtype),
        )
        start = y0, jnp.broadcast_to(solver_state, (stages, *y0.shape))
        change, rates = lax.scan(stage, start, rows, unroll=True)[0]
        unit = jnp.eye(stages, dtype=y0.dtype)
        half = diffrax.Tsit5.interpolation_cls(t0=0, t1=1, y0=0 * unit[0], y1=None, k=unit)
        dense = {
            "y0": y0,
            "change": change,
            "middle": moved(half.evaluate(0.5).astype(y0.dtype), rates),
            "first": step * rates[0],
            "last": step * rates[-1],
        }
        # The last stage is the step's end, so its rate is the next step's first.
        error = moved(jnp.array(list(tableau.b_error), y0.dtype), rates)
        return y0 + change, error, dense, rates[-1], diffrax.RESULTS.successful

"""Integration where the rates jump, as under friction. Import it late, as it imports diffrax.

Error control takes a lone jump by shrinking the step. It needs help where the time cannot be cut
finer, and where the run stays on the jump, so that every step would hold one.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import diffrax
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Bool, Float, PyTree

VectorField = Callable[..., Array]  # of the time, the state and diffrax's `args`
Scalar = int | float | np.ndarray | Array

_BAND = 10  # tolerances wide, so that a step which error control accepts can land in it
_ROUGH = 1e-3  # of a step's change: the least weight that Tsit5's error gives a stage that jumps
_MOST_ERROR = 0.01  # of a state's size, from steps taken against error control: it shows in a plot


def _tick(time: Scalar) -> Array:
    """The shortest step that surely moves this time."""
    return jnp.finfo(jnp.result_type(time)).eps * jnp.abs(time)


def sticking(
    field: VectorField,
    states: tuple[int, ...],
    rtol: Array,
    atol: Array,
    size: Array,
    direction: Array,
) -> VectorField:
    """The field, with each of `states` held where a move within tolerance would reverse its rate.

    The rates are then Filippov's: the mix of those on the two sides that keeps the state still.
    """
    places = np.array(states)
    own = np.arange(len(places)), places

    def held(time: Array, state: Array, args: Array | None) -> Array:
        rates = field(time, state, args)
        reach = _BAND * (atol + rtol * jnp.abs(state)) + 2 * _tick(time) * jnp.abs(rates)
        moves = jnp.diag(lax.stop_gradient(direction * jnp.sign(rates) * reach))[places]
        probe = jax.vmap(lambda move: field(time, state + move.astype(state.dtype), args))
        ahead, behind = jnp.split(probe(jnp.vstack([moves, -moves])), 2)
        smooth = rates - behind
        jumps = ahead - rates - smooth
        # Where two states share a jump, only the one that it moves most is held.
        sizes = jnp.abs(jumps) / size
        reversed_ = jnp.sign(rates[places]) * (rates[places] + jumps[own]) < 0
        stuck = reversed_ & (2 * sizes[own] > sizes.sum(axis=1))
        shares = -rates[places] / jnp.where(stuck, jumps[own], 1)
        # What is left of a velocity would make the position creep. A jump at zero, as friction's
        # is, can be located exactly, so the rates are taken there.
        to_zero = -state[places] / jnp.where(stuck, moves[own], 1)
        to_zero = jnp.where((to_zero > 0) & (to_zero <= 1), to_zero, 0)
        changes = shares[:, None] * jumps + to_zero[:, None] * smooth
        mixed = rates + jnp.where(stuck[:, None], changes, 0).sum(axis=0)
        return mixed.at[places].set(jnp.where(stuck, 0, mixed[places]))

    return held


class _Account(NamedTuple):
    inner: PyTree  # the error control's own state
    steps: Array
    owed: Float[Array, " state"]  # the error of the forced steps, as a share of each state's size
    last: Scalar


class AcrossJumps(diffrax.AbstractAdaptiveStepSizeController):
    """Error control with a shortest step, and an account of the error that this costs.

    The run stops, as out of steps, once that error passes a hundredth of a state's size.

    Attributes:
        size: Of each state.
        jumping: The states whose rates jump. Their chatter about a jump does not add up.
        least: The shortest step once the steps run short, which lets a run slide along a jump.
            Until then, and if it is zero, only the resolution of the time bounds a step.
        budget: The steps in which the run should end.
    """

    rtol: Scalar
    atol: Scalar
    norm: Callable[[PyTree], Scalar]
    size: Float[Array, " state"]
    jumping: Bool[Array, " state"]
    least: Array
    budget: float

    @property
    def controller(self) -> diffrax.PIDController:
        return diffrax.PIDController(self.rtol, self.atol, norm=self.norm)

    def wrap(self, direction: ArrayLike) -> Self:
        return self

    def init(
        self,
        terms: diffrax.AbstractTerm,
        t0: Scalar,
        t1: Scalar,
        y0: Array,
        dt0: Scalar | None,
        args: None,
        func: Callable[..., Array],
        error_order: Scalar | None,
    ) -> tuple[Scalar, _Account]:
        end, inner = self.controller.init(terms, t0, t1, y0, dt0, args, func, error_order)
        return end, _Account(inner, jnp.zeros((), jnp.int32), jnp.zeros_like(y0), t1)

    def adapt_step_size(
        self,
        t0: Scalar,
        t1: Scalar,
        y0: Array,
        y1_candidate: Array,
        args: None,
        y_error: PyTree,
        error_order: Scalar,
        controller_state: _Account,
    ) -> tuple[Array, Array, Array, bool | np.ndarray | Array, _Account, diffrax.RESULTS]:
        inner, steps, owed, last = controller_state
        keep, start, end, jumped, inner, result = self.controller.adapt_step_size(
            t0, t1, y0, y1_candidate, args, y_error, error_order, inner
        )
        behind = (self.budget - steps) * self.least < last - t0
        least = jnp.maximum(_tick(t1), jnp.where(behind, self.least, 0))
        step = lax.stop_gradient(jnp.maximum(end - start, least))
        forced = ~jnp.asarray(keep) & (t0 + step >= t1)  # refused, but a retry would be no shorter
        cost = jnp.where(forced, jnp.abs(y_error) / jnp.maximum(self.size, jnp.abs(y0)), 0)
        bearable = (owed + cost <= _MOST_ERROR).all()
        chatter = self.jumping & (jnp.abs(y_error) > _ROUGH * jnp.abs(y1_candidate - y0))
        owed = lax.stop_gradient(owed + jnp.where(chatter, 0, cost))
        keep = (forced & bearable) | keep
        start = jnp.where(keep, t1, t0)
        result = diffrax.RESULTS.where(bearable, result, diffrax.RESULTS.max_steps_reached)
        return keep, start, start + step, jumped, _Account(inner, steps + 1, owed, last), result

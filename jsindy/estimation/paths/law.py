"""Equations as the estimator sees them: in scaled states z, and scaled unknowns w."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import Data
from jsindy.core import System


class Law(Data):
    """z' = f(z, drive; w), with what is known of each run's start.

    z holds the states, their lower derivatives, and then the constants that differ by run. w holds
    coefficients, and then every constant: for one that differs by run, the runs' common mean.

    Attributes:
        known: The coefficients, but for those in w.
        places: Where those in w stand among the flattened coefficients.
        units: What a coefficient is where its w is 1.
        sizes: A constant is its size times sinh(w), so that it moves by factors, yet can pass zero.
        centre: A state is its centre, plus z times its spread.
        held: Which columns of the drive keep their value until the next row.
        starts: For each row, the z that is known there, as at a run's start; else NaN.
        pace: The fastest state's typical rate, over its spread.
        varying: The places of the constants that differ by run.
    """

    system: System = eqx.field(static=True)
    known: Float[Array, "equations terms"]
    places: Int[Array, " coefficients"]
    units: Float[Array, " coefficients"]
    sizes: Float[Array, " constants"]
    centre: Float[Array, " states"]
    spread: Float[Array, " states"]
    held: Bool[Array, " inputs"]
    starts: Float[Array, "rows states"]
    pace: Float[Array, ""]
    varying: tuple[int, ...] = eqx.field(static=True, default=())

    @property
    def size(self) -> int:
        """The length of z."""
        return len(self.centre) + len(self.varying)

    @property
    def unknowns(self) -> int:
        """The length of w."""
        return len(self.places) + len(self.sizes)

    def coefficients(self, w: Array) -> Float[Array, "equations terms"]:
        flat = self.known.ravel().at[self.places].add(w[: len(self.places)] * self.units)
        return flat.reshape(self.known.shape)

    def _levels(self, z: Array, w: Array) -> Float[Array, " constants"]:
        own = z[len(self.centre) :]
        return w[len(self.places) :].at[np.array(self.varying, int)].set(own)

    def variables(self, z: Array, drive: Array, w: Array) -> Float[Array, " variables"]:
        """The library's, in the user's units."""
        states = self.centre + self.spread * z[: len(self.centre)]
        return jnp.concatenate([states, drive, self.sizes * jnp.sinh(self._levels(z, w))])

    def _as_rates(self, lower: Array, last: Array) -> Array:
        """Rows for all of z, from those of the lower derivatives' rates and of the equations."""
        rows = jnp.concatenate([lower, last]).T / self.spread
        return jnp.concatenate(
            [rows.T, jnp.zeros((len(self.varying), *last.shape[1:]), last.dtype)]
        )

    def rates(self, table: Array, z: Array, drive: Array, w: Array) -> Float[Array, " z"]:
        """`table` is `coefficients(w)`. For a map the rate is the whole step."""
        values, equations = self.variables(z, drive, w), len(table)
        last = self.system.terms.combine(table, values)
        last -= values[:equations] if self.system.kind == "map" else 0
        return self._as_rates(values[equations : len(self.centre)], last)

    def slopes(self, table: Array, z: Array, drive: Array, w: Array) -> tuple[Array, Array, Array]:
        """Of the rates: in z, in the drive, and in w."""
        values, (equations, terms), states = (
            self.variables(z, drive, w),
            table.shape,
            len(self.centre),
        )
        last = self.system.terms.slopes(table, values, len(values))
        last -= jnp.eye(*last.shape, dtype=z.dtype) if self.system.kind == "map" else 0
        lower = jnp.eye(states - equations, len(values), equations, dtype=z.dtype)
        by_state, by_drive, by_constant = jnp.split(
            self._as_rates(lower, last), [states, states + len(drive)], axis=1
        )
        by_constant *= self.sizes * jnp.cosh(self._levels(z, w))
        varying = np.array(self.varying, int)
        columns = self.system.terms(values)[self.places % terms] * self.units
        owner = self.places // terms + states - equations
        columns = jnp.where(jnp.isfinite(columns), columns, 0) / self.spread[owner]
        by_coefficient = jnp.where(owner == jnp.arange(self.size)[:, None], columns, 0)
        return (
            jnp.hstack([by_state * self.spread, by_constant[:, varying]]),
            by_drive,
            jnp.hstack([by_coefficient, by_constant.at[:, varying].set(0)]),
        )

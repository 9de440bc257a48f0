"""The regression that every formulation ends in."""

from typing import Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import Data, fill, weighted
from jsindy.core.system import System
from jsindy.core.verdict import Verdict

BY_ROW = ("features", "targets", "weights", "groups")


class Pricing(Data):
    """What `whiten` adds to rows, so that terms can be chosen with no threshold.

    Attributes:
        prices: What each term must take off the squared residual to be kept.
        starts: The sets of terms from which the search starts.
        places: Where coupled columns stand among the flattened coefficients, if some have none.
        samples: How many samples the rows were made from, if that is not their own number.
        verdict: On the model that these prices choose. Every fit inherits its status.
    """

    prices: Float[Array, "equations terms"] | None = None
    starts: Bool[Array, "starts equations terms"] | None = None
    places: Int[Array, " columns"] | None = None
    samples: Int[Array, ""] | None = None
    verdict: Verdict | None = None


class Problem(Data):
    """Rows of the regression Y ≈ Θ Ξᵀ, with features Θ, targets Y and coefficients Ξ.

    Where rows couple the equations, as after whitening, there is one target, and a column for
    each term of each equation.

    Attributes:
        features: The terms' values.
        targets: What the terms should add up to.
        system: The names of the equations and terms, and any prior knowledge.
        weights: What each row's squared residual counts for; None for 1 each.
        groups: The run that each row comes from, counted from 0.
        runs: How many runs there are.
        allowed: The terms that each equation may use; None for all.
        magnitudes: The typical size of each of the library's variables.
        differenced: Whether the targets are differences, and so have truncation error.
        pricing: What `whiten` has added.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem = js.ode(np.exp(-t), t)
        >>> problem.terms, problem.features.shape
        (('1', 'x0', 'x0^2'), (100, 3))
        >>> print(js.fit(problem.replace(weights=1.0 * (t < 1)), js.STLSQ(0.1)).rows)
        50
    """

    features: Inexact[Array, "rows columns"]
    targets: Inexact[Array, "rows targets"]
    system: System = eqx.field(static=True)
    weights: Float[Array, " rows"] | None = None
    groups: Int[Array, " rows"] | None = None
    runs: int = eqx.field(static=True, default=1)
    allowed: Bool[Array, "equations terms"] | None = None
    magnitudes: Float[Array, " variables"] | None = None
    differenced: bool = eqx.field(static=True, default=False)
    pricing: Pricing = Pricing()

    @property
    def terms(self) -> tuple[str, ...]:
        return self.system.terms.names

    @property
    def prices(self) -> Float[Array, "equations terms"] | None:
        """What each term must take off the squared residual, once `whiten` has set that."""
        return self.pricing.prices

    @property
    def verdict(self) -> Verdict | None:
        """On the model that `whiten` found."""
        return self.pricing.verdict

    @property
    def nameless(self) -> "Problem":
        return self.rows().replace(system=self.system.nameless)

    @property
    def row_weights(self) -> Float[Array, " rows"]:
        ones = jnp.ones(len(self.features), self.features.real.dtype)
        return ones if self.weights is None else self.weights.astype(ones.dtype)

    @property
    def row_counts(self) -> Float[Array, " rows"]:
        """How many rows of data each row stands for."""
        return (self.row_weights != 0).astype(self.features.real.dtype)

    @property
    def table(self) -> Inexact[Array, "rows columns+targets"]:
        """[Θ Y], with each row times the root of its weight."""
        table = jnp.concatenate([self.features, self.targets], axis=1)
        return table if self.weights is None else weighted(table, self.row_weights)

    @property
    def bundle(self) -> int:
        """How many consecutive rows must be resampled together."""
        return 1

    def rows(self) -> "Problem":
        """The rows alone. A fit with no solver takes them as they are, and not their samples."""
        return self

    def require_rows(self, purpose: str) -> None:
        if self.bundle > 1:
            raise ValueError(f"{purpose} needs the rows themselves, which streaming does not keep.")

    def refuse_empty(self) -> None:
        if not len(self.features):
            raise ValueError("Too few of these rows are complete. Give `js.whiten(problem)`.")

    def residuals(self, coefficients: Array) -> Inexact[Array, "rows targets"]:
        """y − Θξ, for a table over (equations, terms)."""
        table = lay_out(coefficients, self.targets, self.pricing.places)
        return self.targets - self.features @ table.T

    def restrict(self, allowed: Bool[ArrayLike, "#equations terms"]) -> Self:
        """A copy that may use only these of its terms."""
        allowed = jnp.broadcast_to(allowed, self.system.shape)
        return self.replace(allowed=allowed if self.allowed is None else allowed & self.allowed)

    def with_pricing(self, **changes: Array | Verdict | None) -> Self:
        return self.replace(pricing=self.pricing.replace(**changes))

    def filled(self, count: int) -> "Problem":
        """The same regression on `count` rows, of which those added have no weight."""
        tables = {name: fill(getattr(self, name), count) for name in BY_ROW}
        return _Filled.unchecked(**vars(self.rows()) | tables, length=np.int32(len(self.features)))


class _Filled(Problem):
    """The added rows hold zeros. Weighing them in `table` too would cost a tenth of a plain fit."""

    length: Int[Array, ""] = eqx.field(kw_only=True)

    @property
    def row_weights(self) -> Float[Array, " rows"]:
        return super().row_weights * (jnp.arange(len(self.features)) < self.length)


class Streamed(Problem):
    """Stacked triangular factors in place of rows.

    Attributes:
        stands_for: How many of the original rows each stands for.
    """

    stands_for: Float[Array, " rows"] = eqx.field(kw_only=True)

    @property
    def row_counts(self) -> Float[Array, " rows"]:
        return super().row_counts * self.stands_for

    @property
    def bundle(self) -> int:
        return self.features.shape[1] + self.targets.shape[1]


def lay_out(table: Array, targets: Array, places: Array | None) -> Array:
    """A table over (equations, terms) as one over (targets, columns)."""
    return table.reshape(targets.shape[1], -1) if places is None else table.ravel()[None, places]

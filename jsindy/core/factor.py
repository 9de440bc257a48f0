"""What a solver sees: a problem's rows, reduced to a small triangular factor."""

from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import DTypeLike
from jaxtyping import Array, ArrayLike, Bool, Float, Inexact, Int

from jsindy._numerics import Data, column_norms, squared
from jsindy.core.problem import Problem, lay_out
from jsindy.core.system import dense


class Reduced(Data):
    """A few rows with the same sums of squares and products as all of a problem's rows.

    Solve it as you would the whole problem: ‖features @ ξ − target‖ is the same for every ξ.

    Attributes:
        features: The terms, in the user's units.
        targets: The targets, residual included.
        allowed: The mask of usable terms; one row where all targets share it.
        rows: How many rows it stands for.
        shape: (equations, terms). Coupled equations are one target with all their columns.
        required: Terms that must not be dropped.
        fixed: Known values. Those terms are not allowed, and are already off the targets.
        signs: 1 or −1 where a coefficient's sign is known, else 0.
        equalities: C and d of Cξ = d.
        prices: What each term must take off the squared residual to be worth keeping.
        starts: The sets of terms from which a search starts.
        places: Where the columns stand among the flattened coefficients, if some have none.
        alone: Whether it has had its own pass over the rows, beside which solving costs little.

    Examples:
        >>> a = np.vander(np.linspace(0, 1, 50), 2)
        >>> reduced = js.lstsq(a, a[:, 0] ** 2).reduced
        >>> reduced.features.shape, np.allclose(reduced.features.T @ reduced.features, a.T @ a)
        ((3, 2), True)
    """

    features: Inexact[Array, "m columns"]
    targets: Inexact[Array, "m targets"]
    allowed: Bool[Array, "#targets columns"]
    rows: Float[Array, ""]
    shape: tuple[int, int] = eqx.field(static=True)
    required: Bool[Array, "targets columns"]
    fixed: Inexact[Array, "targets columns"] | None = None
    signs: Float[Array, "targets columns"] | None = None
    equalities: tuple[Inexact[Array, "q columns"], Inexact[Array, " q"]] | None = None
    prices: Float[Array, "targets columns"] | None = None
    starts: Bool[Array, "starts targets columns"] | None = None
    places: Int[Array, " columns"] | None = None
    alone: bool = eqx.field(static=True, default=False)

    @property
    def scale(self) -> Float[Array, " columns"]:
        """The columns' lengths, as constants for conditioning."""
        return lax.stop_gradient(column_norms(self.features))

    def cast(self, value: ArrayLike) -> Float[Array, "..."]:
        """A hyperparameter in the data's precision."""
        return jnp.asarray(value, self.features.real.dtype)

    def per_coefficient(self, value: ArrayLike) -> Float[Array, "targets columns"]:
        """A number, or an array that broadcasts to (equations, terms), laid out as a solution."""
        return lay_out(jnp.broadcast_to(self.cast(value), self.shape), self.targets, self.places)

    def per_term(self, solved: Array) -> Array:
        """An array laid out as a solution, as a table over (equations, terms)."""
        if self.places is None:
            return solved.reshape(self.shape)
        flat = jnp.zeros(self.shape[0] * self.shape[1], solved.dtype)
        return flat.at[self.places].set(solved[0]).reshape(self.shape)

    def with_fixed(self, solved: Array) -> Array:
        """The whole table of coefficients for a solution."""
        return self.per_term(solved if self.fixed is None else solved + self.fixed)

    def target(self, index: ArrayLike) -> Self:
        """The problem of one target alone."""
        each = {
            name: getattr(self, name)
            for name in ("allowed", "required", "fixed", "signs", "prices")
        }
        own = jax.tree.map(
            lambda table: jnp.broadcast_to(table, self.required.shape)[index, None], each
        )
        return self.replace(targets=self.targets[:, index, None], starts=None, **own)

    def squared_residuals(self, coefficients: Array) -> Float[Array, " targets"]:
        return squared(self.targets - self.features @ coefficients.T).sum(axis=0)

    def stack(self, features: Array, targets: Array | None = None) -> Self:
        """With further rows, which is how a quadratic penalty enters."""
        blank = jnp.zeros((len(features), self.targets.shape[1]), self.targets.dtype)
        return self.replace(
            features=jnp.concatenate([self.features, features]),
            targets=jnp.concatenate([self.targets, blank if targets is None else targets]),
        )

    def with_ridge(self, ridge: ArrayLike) -> Self:
        """With the penalty ridge × ‖ξ‖²."""
        identity = jnp.eye(self.features.shape[1], dtype=self.features.dtype)
        return self.stack(jnp.sqrt(self.cast(ridge)) * identity)

    def normalised(self) -> tuple[Self, Float[Array, "targets columns"]]:
        """With columns and targets of length 1, and what turns its solution into the user's."""
        columns, targets = column_norms(self.features), column_norms(self.targets)
        units = targets[:, None] / columns
        equalities = self.equalities and (self.equalities[0] * units, self.equalities[1])
        features, targets = self.features / columns, self.targets / targets
        return self.replace(features=features, targets=targets, equalities=equalities), units


def reduce(problem: Problem, factor: Array, rows: Array, offered: Array | None = None) -> Reduced:
    """The reduced problem, given the triangular factor of [Θ Y] and a member's mask of terms.

    Terms of fixed value move to the targets' side.
    """
    prior, shape, columns = problem.system.prior, problem.system.shape, problem.features.shape[1]
    features, targets, pricing = factor[:, :columns], factor[:, columns:], problem.pricing
    places = pricing.places
    if prior.equalities and targets.shape[1] > 1:
        features = jnp.kron(jnp.eye(shape[0], dtype=factor.dtype), features)
        targets = targets.T.reshape(-1, 1)
        rows = rows * shape[0]

    def laid_out(table: ArrayLike, dtype: DTypeLike) -> Array:
        return lay_out(jnp.broadcast_to(jnp.asarray(table, dtype), shape), targets, places)

    allowed = jnp.ones((1, shape[1]), bool)
    for mask in (offered, problem.allowed, ~prior.is_fixed(shape) if prior.fixed else None):
        allowed = allowed if mask is None else allowed & mask
    fixed = laid_out(dense(prior.fixed, shape), factor.dtype) if prior.fixed else None
    if fixed is not None:
        targets -= features @ fixed.T
    equalities = None
    if prior.equalities:
        matrix, totals = prior.equality_system(shape)
        equalities = (
            jnp.asarray(matrix, factor.dtype)[:, slice(None) if places is None else places],
            jnp.asarray(totals, factor.dtype),
        )
    return Reduced(
        features,
        targets,
        allowed if targets.shape[1] == shape[0] and places is None else laid_out(allowed, bool),
        rows,
        shape,
        laid_out(dense(prior.kept, shape), bool),
        fixed,
        laid_out(dense(prior.signs, shape), factor.real.dtype) if prior.signs else None,
        equalities,
        None if pricing.prices is None else laid_out(pricing.prices, factor.real.dtype),
        None if pricing.starts is None else jax.vmap(lambda s: laid_out(s, bool))(pricing.starts),
        places,
    )

"""The regression that every formulation ends in."""

from typing import Any, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy.data.sources import GridSamples, Made, Samples
from jsindy.padding import cut, fill, padded_length
from jsindy.pytrees import Data
from jsindy.system import System
from jsindy.verdict import Verdict

_BY_ROW = ("features", "targets", "weights", "groups")


class Problem(Data):
    """Rows for `features @ coefficients.T ≈ targets`, and what they mean.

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
        stands_for: For a streamed problem, whose rows are stacked triangular factors: how many
            of the original rows each stands for.
        prices: What each term must take off the squared residual for `BestSubset` to keep it.
        starts: The sets of terms from which that search starts.
        places: Where coupled columns stand among the flattened coefficients, if some have none.
        verdict: On the model that whitening found. Every fit inherits its status.
        samples: How many samples whitened rows were made from.
        length: How many rows are real, where `padded` has added rows of zeros.
        source: The samples that default differences or a map's steps were taken from. `whiten`
            starts again from them, unless the rows have been edited.
        made: The rows as they were made from samples, by which an edit is known.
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
    stands_for: Float[Array, " rows"] | None = None
    prices: Float[Array, "equations terms"] | None = None
    starts: Bool[Array, "starts equations terms"] | None = None
    places: Int[Array, " columns"] | None = None
    verdict: Verdict | None = None
    samples: Int[Array, ""] | None = None
    length: Int[Array, ""] | None = None
    source: Samples | GridSamples | None = eqx.field(default=None, repr=False)
    made: Made | None = eqx.field(default=None, repr=False)

    @property
    def terms(self) -> tuple[str, ...]:
        return self.system.terms.names

    @property
    def row_weights(self) -> Float[Array, " rows"]:
        ones = jnp.ones(len(self.features), self.features.real.dtype)
        weights = ones if self.weights is None else self.weights.astype(ones.dtype)
        return weights if self.length is None else weights * (jnp.arange(len(ones)) < self.length)

    @property
    def table(self) -> Inexact[Array, "rows columns+targets"]:
        """[Θ Y], with each row times the root of its weight."""
        table = jnp.concatenate([self.features, self.targets], axis=1)
        return table if self.weights is None else weighted(table, self.row_weights)

    @property
    def bundle(self) -> int:
        """How many consecutive rows must be resampled together."""
        return 1 if self.stands_for is None else self.features.shape[1] + self.targets.shape[1]

    def require_rows(self, purpose: str) -> None:
        if self.stands_for is not None:
            raise ValueError(f"{purpose} needs the rows themselves, which streaming does not keep.")

    def residuals(self, coefficients: Array) -> Inexact[Array, "rows targets"]:
        return self.targets - self.features @ lay_out(coefficients, self.targets, self.places).T

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed, such as `weights=`."""
        if changes.keys() & set(_BY_ROW):
            changes = {"source": None, "made": None} | changes
        return super().replace(**changes)

    def as_made(self) -> Self:
        """With its present rows on record as those that its samples give."""
        return self.replace(made=Made.of(*(getattr(self, name) for name in _BY_ROW)))

    def as_rows(self) -> Self:
        """Without the way back to its samples."""
        return self.replace(source=None, made=None)

    def unedited(self) -> bool | Bool[Array, ""]:
        """Whether its samples still stand for its rows, however those may have been changed."""
        return self.made is not None and self.made.matches(*(getattr(self, n) for n in _BY_ROW))

    def padded(self, members: int = 1) -> Self:
        """The same regression on a rounded number of rows, where that saves compiling."""
        rows, width = len(self.features), self.features.shape[1] + self.targets.shape[1]
        slots = padded_length(rows, width**2 + members / 8, self)
        return self if slots is None or self.stands_for is not None else self.filled(slots)

    def filled(self, slots: int) -> Self:
        tables = {name: fill(getattr(self, name), slots) for name in _BY_ROW}
        return self.replace(**tables, length=np.int32(len(self.features)))

    def first_rows(self, count: int) -> Self:
        """Without the rows that `padded` added."""
        tables = {name: cut(getattr(self, name), count) for name in _BY_ROW}
        return self.replace(**tables, length=None)

    def restrict(self, allowed: Bool[Array, "#equations terms"]) -> Self:
        """A copy that may use only these of its terms."""
        allowed = jnp.broadcast_to(allowed, self.system.shape)
        return self.replace(allowed=allowed if self.allowed is None else allowed & self.allowed)


def lay_out(table: Array, targets: Array, places: Array | None) -> Array:
    """A table over (equations, terms) as one over (targets, columns)."""
    return table.reshape(targets.shape[1], -1) if places is None else table.ravel()[None, places]


def weighted(table: Inexact[Array, "rows n"], weights: Float[Array, " rows"]) -> Array:
    """Each row times the root of its weight. A row of weight zero may hold anything."""
    used = (weights != 0)[:, None]
    return jnp.where(used, table, 0) * jnp.sqrt(jnp.where(used, weights[:, None], 1))

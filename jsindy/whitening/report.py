"""What `discover` found out besides the coefficients."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy import lapack
from jsindy.factors import factor
from jsindy.forms import WeakProblem
from jsindy.problem import lay_out
from jsindy.solvers.subset import moves, net
from jsindy.status import Status, flag
from jsindy.system import System
from jsindy.text import columns, linear_combination, number
from jsindy.whitening.estimation import Estimate

_RIVALS, _TIE = 3, 0.1
MISFIT, _UNEXPLAINED, _SYSTEMATIC = 2.0, 0.1, 0.1


class Report(eqx.Module):
    """What `discover` found out besides the coefficients. Print it.

    Attributes:
        noise: Each state's measurement noise, as a standard deviation.
        misfit: The residual that the whole library leaves, over what white noise would. About 1
            when the library holds the true terms.
        unexplained: The largest share of a left side, by size, that the model leaves.
        evidence: By how much χ² rises without each term that is kept, or falls with each other.
        rival_moves: For the closest rival models, the term dropped and the term added, as places
            in the flattened coefficients; −1 for none.
        rival_costs: How much worse each rival scores, in χ² with the terms' prices included.
        dependency: w and c of a relation w·x + c = 0 among the states; zeros if there is none.
        states: The denoised states: a row for each row given, run after run; NaN where not used.
        outliers: Which of those values were set aside.
        refuted: Whether a model that fits better was refused, as its runs leave the record.
    """

    noise: Float[Array, " states"]
    misfit: Float[Array, ""]
    unexplained: Float[Array, ""]
    evidence: Float[Array, "equations terms"]
    rival_moves: Int[Array, "rivals 2"]
    rival_costs: Float[Array, " rivals"]
    dependency: Inexact[Array, " states+1"]
    states: Inexact[Array, "rows states"]
    outliers: Bool[Array, "rows states"]
    support: Bool[Array, "equations terms"]
    system: System = eqx.field(static=True)
    refuted: Bool[Array, ""] | None = None

    @property
    def outlier_rows(self) -> np.ndarray:
        """The rows that hold a value that was set aside."""
        return np.flatnonzero(np.asarray(self.outliers).any(axis=-1))

    def relation(self) -> str:
        """The dependency among the states, as an equation."""
        *weights, offset = np.asarray(self.dependency)
        return (
            f"{linear_combination(np.array(weights), self.system.states, 3)} = {number(-offset, 3)}"
        )

    def __str__(self) -> str:
        if np.ndim(self.misfit):
            return f"{np.shape(self.misfit)} reports. Index the models to see one."
        system, outliers = self.system, self.outlier_rows
        noise = (
            f"{name} {number(s, 2)}"
            for name, s in zip(system.states, np.asarray(self.noise), strict=True)
        )
        used = np.ravel(np.isfinite(self.states).all(axis=1))
        lines = [
            f"Rows used: {used.sum():,} of {len(used):,}",
            f"Noise: {', '.join(noise)}",
            f"Misfit: {number(self.misfit, 2)} times the noise",
        ]
        if len(outliers):
            more = f" and {len(outliers) - 30:,} more" * (len(outliers) > 30)
            lines.append(f"Outliers set aside in rows {', '.join(map(str, outliers[:30]))}{more}")
        if np.any(self.dependency):
            lines.append(f"Dependency: {self.relation()}")
        if self.refuted:
            lines.append("A model that fits better was refused: its runs end far from the record.")
        evidence = [
            [system.left_sides[i], system.terms.names[j], number(self.evidence[i, j], 3)]
            for i, j in np.argwhere(self.support)
        ]
        rivals = [
            [self._rival(*move), number(cost, 3)]
            for move, cost in zip(
                np.asarray(self.rival_moves), np.asarray(self.rival_costs), strict=True
            )
            if np.isfinite(cost)
        ]
        lines += ["", *columns([["equation", "term", "evidence (χ²)"], *evidence], left=2)]
        return "\n".join([*lines, "", *columns([["closest rivals", "worse by"], *rivals], left=1)])

    def _rival(self, dropped: int, added: int) -> str:
        def name(place: int) -> str:
            equation, term = divmod(place, len(self.system.terms))
            return f"{self.system.terms.names[term]} in {self.system.left_sides[equation]}"

        changes = (("without", dropped), ("with", added))
        return ", ".join(f"{word} {name(place)}" for word, place in changes if place >= 0)


def _dependency(states: Array, real: Array, noise: Array) -> Array:
    """A direction in which the states move less than their noise, and far less than in others."""
    mean = states.mean(axis=0, where=real)
    _, sizes, directions = lapack.svd(factor((states - mean) / noise * real))
    direction = directions[-1].conj()
    weights = jnp.where(jnp.abs(direction) > 0.02, direction / noise, 0)
    weights /= weights[(weights != 0).argmax()]
    flat = (sizes[-1] ** 2 < real.sum()) & (sizes[-1] < 0.05 * sizes[0])
    return jnp.where(flat, jnp.append(weights, -mean @ weights), 0)


def make_report(
    problem: WeakProblem, found: Estimate, rows: Array, total: int
) -> tuple[Report, Array]:
    """The report, and the status in its light. `rows` places the samples among `total` rows.

    A place past the end is dropped.
    """
    model, reduced, seen = found.model, found.reduced, problem.observations
    support = lay_out(model.support, reduced.targets, reduced.places)[0]
    table = moves(
        reduced.features / reduced.scale, reduced.targets[:, 0], support, reduced.allowed[0]
    )
    evidence = jnp.nan_to_num(jnp.where(support, table.drop, -table.add), neginf=0)
    changes = net(table, reduced.prices[0])  # pyright: ignore
    costs = jnp.block([[changes.swap, changes.drop[:, None]], [changes.add, jnp.array([jnp.inf])]])
    best, picks = lax.top_k(-jnp.nan_to_num(costs, nan=jnp.inf, posinf=jnp.inf).ravel(), _RIVALS)
    places = jnp.arange(len(support)) if reduced.places is None else reduced.places
    rivals = jnp.append(places, -1)[jnp.stack(jnp.divmod(picks, len(costs)), axis=1)]

    states = found.variables[:, : len(found.unit)]
    left = jnp.linalg.norm(problem.residuals(model.coefficients) / found.unit, axis=0)
    unexplained = jnp.nan_to_num(left / jnp.linalg.norm(problem.targets / found.unit, axis=0))
    unexplained = jnp.where(model.support.any(axis=1), unexplained, 0).max()
    dependency = _dependency(states, seen.real, found.unit)
    lacking = (
        (found.misfit > MISFIT) & (unexplained > _UNEXPLAINED) & (found.systematic > _SYSTEMATIC)
    )
    report = Report(
        found.noise,
        found.misfit,
        unexplained,
        reduced.per_term(evidence[None]),
        rivals,
        -best,
        dependency,
        jnp.full((total, states.shape[1]), jnp.nan, states.dtype).at[rows].set(states),
        jnp.zeros((total, states.shape[1]), bool).at[rows].set(seen.aside),
        model.support,
        model.system,
        found.refuted,
    )
    # A dependency among the candidates matters only if it gives this model an equal.
    ambiguous = (model.status == Status.NOT_UNIQUE.value) & (-best[0] < _TIE)
    status = jnp.where(model.status == Status.NOT_UNIQUE.value, 0, model.status)
    status = jnp.maximum(status, flag(ambiguous | dependency.any(), Status.NOT_UNIQUE))
    return report, jnp.maximum(status, flag(lacking, Status.MISFIT))

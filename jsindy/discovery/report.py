"""What `discover` found out besides the coefficients."""

import equinox as eqx
import numpy as np
from jaxtyping import Array, Bool, Float, Inexact, Int

from jsindy.core import System, Verdict, columns, number
from jsindy.fitting import causes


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
        refuted: Only in a file of format 1: whether a model that fits better was refused.
        verdict: How well the model's runs follow the record; None in a file of format 1.

    Examples:
        >>> x, t, _ = js.datasets.lorenz(noise=0.1)
        >>> print(np.round(js.discover(x, t).report.noise / x.std(axis=0), 1))
        [0.1 0.1 0.1]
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
    verdict: Verdict | None = None

    @property
    def outlier_rows(self) -> np.ndarray:
        """The rows that hold a value that was set aside."""
        return np.flatnonzero(np.asarray(self.outliers).any(axis=-1))

    def relation(self) -> str:
        """The dependency among the states, as an equation."""
        return causes.relation(self.dependency, self.system)

    def __str__(self) -> str:
        if np.ndim(self.misfit):
            return f"{np.shape(self.misfit)} reports. Index the models to see one."
        system = self.system
        noise = (
            f"{name} {number(s, 2)}"
            for name, s in zip(system.states, np.asarray(self.noise), strict=True)
        )
        used = np.ravel(np.isfinite(np.asarray(self.states)).all(axis=1))
        lines = [
            f"Rows used: {used.sum():,} of {len(used):,}",
            f"Noise: {', '.join(noise)}",
            f"Misfit: {number(self.misfit, 2)} times the noise",
            *causes.summary(self.verdict, system.states),
            *causes.set_aside(self.outliers),
        ]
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
        changes = (("without", dropped), ("with", added))
        named = (f"{word} {causes.term_at(at, self.system)}" for word, at in changes if at >= 0)
        return ", ".join(named)


class FieldReport(eqx.Module):
    """What `discover_pde` found out besides the coefficients.

    Attributes:
        noise: Each field's measurement noise, as a standard deviation.
        misfit: The model's residual over what that noise would leave; about 1 if it is right.
        verdict: How well the model's runs follow the field; None in a file of format 1.
    """

    noise: Float[Array, " fields"]
    misfit: Float[Array, ""]
    verdict: Verdict | None = None

    def __str__(self) -> str:
        noise = ", ".join(number(value, 2) for value in np.asarray(self.noise))
        lines = [f"Noise: {noise}", f"Misfit: {number(self.misfit, 2)} times the noise"]
        return "\n".join([*lines, *causes.summary(self.verdict, [""] * len(self.noise))])

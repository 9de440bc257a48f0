"""`discover_pde`: the weak form, whitening and subset search behind one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from jsindy.causes import summary
from jsindy.diagnosis import announce, check_counts, judged
from jsindy.fields.weak import weak_pde
from jsindy.library import LibraryLike
from jsindy.model import Model
from jsindy.solvers import BestSubset
from jsindy.text import number
from jsindy.verdict import Verdict
from jsindy.whitening.fields import estimate_field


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
        return "\n".join([*lines, *summary(self.verdict, [""] * len(self.noise))])


def discover_pde(
    u: Any,
    t: Any,
    space: Mapping[str, Any],
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    names: Sequence[str] | None = None,
) -> Model:
    """Find the PDE behind a noisy field on a grid, with nothing to tune.

    The arguments are those of `pde`. The default library has the fields up to degree 3, times
    derivatives up to the fourth in one dimension and the second in more.
    """
    problem = weak_pde(u, t, space, library, order=order, names=names)
    check_counts(problem, BestSubset())
    found = estimate_field(problem.as_rows())
    verdict, model = found.whitened.verdict, found.model
    report = FieldReport(problem.field.noise, found.variance**0.5, verdict)
    return announce(problem, judged(model.replace(report=report), verdict), verdict=verdict)

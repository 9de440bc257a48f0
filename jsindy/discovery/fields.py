"""`discover_pde`: the weak form, whitening and subset search behind one call."""

from collections.abc import Mapping, Sequence
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from jsindy.diagnosis import announce, check_counts
from jsindy.fields.weak import weak_pde
from jsindy.library import LibraryLike
from jsindy.model import Model
from jsindy.solvers import BestSubset
from jsindy.text import number
from jsindy.whitening.fields import estimate_field


class FieldReport(eqx.Module):
    """What `discover_pde` found out besides the coefficients.

    Attributes:
        noise: Each field's measurement noise, as a standard deviation.
        misfit: The model's residual over what that noise would leave; about 1 if it is right.
    """

    noise: Float[Array, " fields"]
    misfit: Float[Array, ""]

    def __str__(self) -> str:
        noise = ", ".join(number(value, 2) for value in np.asarray(self.noise))
        return f"Noise: {noise}\nMisfit: {number(self.misfit, 2)} times the noise"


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
    model, _, variance = estimate_field(problem)
    return announce(problem, model.replace(report=FieldReport(problem.field.noise, variance**0.5)))

"""`discover_pde`: the weak form, whitening and subset search behind one call."""

from collections.abc import Mapping, Sequence
from typing import Any

from jsindy.core.model import Model
from jsindy.discovery.report import FieldReport
from jsindy.estimation.fields import estimate_field
from jsindy.fitting.diagnosis import announce, check_counts, judged
from jsindy.forms.pde.weak import weak_pde
from jsindy.library import LibraryLike
from jsindy.solvers import BestSubset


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
    found = estimate_field(problem, problem.field)
    verdict, model = found.whitened.verdict, found.model
    report = FieldReport(problem.field.noise, found.variance**0.5, verdict)
    model = judged(model.replace(report=report), verdict)
    announce(problem, model, verdict=verdict)
    return model

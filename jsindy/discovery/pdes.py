"""`discover_pde`: the weak form, whitening and subset search behind one call."""

from collections.abc import Mapping, Sequence

from jsindy.core import Model
from jsindy.data import TableLike, TimesLike
from jsindy.discovery.report import FieldReport
from jsindy.estimation.fields import estimate_field
from jsindy.fitting.diagnosis import announce, check_counts, judged
from jsindy.forms.pde.weak import weak_pde
from jsindy.library import LibraryLike
from jsindy.solvers import BestSubset


def discover_pde(
    u: TableLike,
    t: TimesLike,
    space: Mapping[str, TableLike],
    library: LibraryLike | None = None,
    *,
    order: int = 1,
    names: Sequence[str] | None = None,
) -> Model[FieldReport]:
    """Find u_t = Θ(u, u_x, ...)ξ behind a noisy field on a grid, with nothing to tune.

    The arguments are those of `pde`. The default library has the fields up to degree 3, times
    derivatives up to the fourth in one dimension and the second in more.

    Returns:
        The model, with its status, and a report of the noise, the misfit and the verdict.

    Examples:
        >>> t, x = np.linspace(0, 1, 40), np.linspace(0, 2 * np.pi, 64, endpoint=False)
        >>> u = sum(np.exp(-0.1 * k**2 * t[:, None]) * np.sin(k * x + k) for k in (1, 2, 3))
        >>> print(js.discover_pde(u, t, {"x": x}))
        u_t = 0.1000 u_xx
    """
    problem = weak_pde(u, t, space, library, order=order, names=names)
    check_counts(problem, BestSubset())
    found = estimate_field(problem, problem.field)
    verdict, model = found.whitened.verdict, found.model
    report = FieldReport(problem.field.noise, found.variance**0.5, verdict)
    model = judged(model.replace(report=report), verdict)
    announce(problem, model, verdict=verdict)
    return model

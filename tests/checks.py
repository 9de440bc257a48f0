import numpy as np
from systems import error


def assert_recovers(model, truth, tolerance):
    """Exactly the true terms, with coefficients within a relative tolerance."""
    found = np.asarray(model.coefficients)
    width = max(found.shape[1], truth.shape[1])
    found, truth = (np.pad(c, ((0, 0), (0, width - c.shape[1]))) for c in (found, truth))
    assert ((found != 0) == (truth != 0)).all(), str(model)
    assert error(found, truth) < tolerance, str(model)


def kept(model):
    """The terms of each equation, by name."""
    return [[model.terms[j] for j in np.flatnonzero(row)] for row in np.asarray(model.support)]

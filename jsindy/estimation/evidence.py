"""The evidence for a set of terms, in units of χ²: −2 ln of its probability given the record."""

import numpy as np
from jaxtyping import Float

from jsindy.core import System


def naming_costs(system: System) -> Float[np.ndarray, " terms"]:
    """Twice the length, in nats, of a code that names each term.

    The code gives the degree, at one bit a factor, and then which of that degree's terms it is.
    So a wider library does not raise the cost of the simple terms in it.
    """
    degree = np.array([len(term.factors) for term in system.terms.members])
    return 2 * (np.log(np.bincount(degree)[degree]) + np.log(2) * np.maximum(degree, 1))

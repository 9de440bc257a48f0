"""What must not change the equations: units, the order of states and runs, and time's origin."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from systems import lorenz, noisy

import jsindy as js

CLEAN, T = lorenz(900, 0.005)
RUNS, LIBRARY = np.split(noisy(CLEAN, 0.002), 3), js.library.polynomial(2)
ROUTES = {
    "discover": lambda x, t, names: js.discover(x, t, LIBRARY, names=names),
    "fit": lambda x, t, names: js.fit(js.ode(x, t, LIBRARY, names=names)),
}
pytestmark = pytest.mark.slow


def by_name(model, units, time):
    """The non-zero coefficients in the original units, keyed by equation and factors."""
    return {
        (state, *sorted(term.factors)): value
        * np.prod([units[f] for f in term.factors])
        * time
        / units[state]
        for state, row in zip(model.names, np.asarray(model.coefficients), strict=True)
        for term, value in zip(model.system.terms.members, row, strict=True)
        if value
    }


@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(
    powers=st.lists(st.floats(-6, 6), min_size=4, max_size=4),
    states=st.permutations(range(3)),
    runs=st.permutations(range(3)),
    origin=st.floats(-1e6, 1e6),
)
def test_equations_are_invariant(route, powers, states, runs, origin):
    time, *units = 10.0 ** np.array(powers)
    names = ["xyz"[i] for i in states]
    model = ROUTES[route](
        [(RUNS[i] * units)[:, states] for i in runs], (T[:300] + origin) * time, names
    )
    expected = by_name(ROUTES[route](RUNS, T[:300], list("xyz")), dict.fromkeys("xyz", 1), 1)
    assert by_name(model, dict(zip("xyz", units, strict=True)), time) == pytest.approx(
        expected, rel=1e-3
    )

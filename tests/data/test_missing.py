import numpy as np
import pytest
from checks import assert_recovers
from systems import LORENZ, lorenz, noisy, oscillator

import jsindy as js
from jsindy.data import read_record, with_partial_rows
from jsindy.forms.rows import describe_system
from jsindy.forms.weak import long_enough, weak_problem


def weak(x, t):
    record = long_enough(with_partial_rows(read_record(x, t)), 1)
    return weak_problem(record, describe_system(record, None, "ode"), None)


def holed(x, share):
    lost = np.random.default_rng(1).random(x.shape) < share
    lost[[0, -1]] = False
    return np.where(lost, np.nan, x)


def test_a_row_is_kept_if_its_missing_values_can_be_interpolated():
    x, t = oscillator(0.01 * np.arange(100))
    u = np.cos(t)
    x[0, 0] = x[10, 1] = x[20:23, 0] = x[30] = x[50:60, 1] = x[60, 0] = u[80] = np.nan
    rows = [part.rows.tolist() for part in with_partial_rows(read_record(x, t, u=u)).segments]
    assert rows == [[*range(1, 30), *range(31, 50)], [*range(61, 80), *range(81, 100)]]


@pytest.mark.parametrize("t", [0.02 * np.arange(1000), np.geomspace(1, 20, 1000)])
def test_stand_ins_are_accurate_and_only_spikes_are_set_aside(t):
    x = oscillator(t)[0]
    y = holed(x, 0.03)
    y[499:502, 0] = np.nan, 50, np.nan
    rows = np.concatenate([part.rows for part in with_partial_rows(read_record(y, t)).segments])
    seen, lost = weak(y, t).observations, np.isnan(y[rows])
    np.testing.assert_allclose(seen.x[: len(rows)][lost], x[rows][lost], atol=1e-6)
    assert np.argwhere(seen.aside).tolist() == [[rows.tolist().index(500), 0]]


def test_noise_is_measured_where_no_nine_rows_in_a_row_are_complete():
    x, t = oscillator()
    y = noisy(x, 0.05)
    y[1::4, 0] = np.nan
    np.testing.assert_allclose(weak(y, t).observations.noise, 0.05 * x.std(axis=0), rtol=0.15)


@pytest.mark.slow
def test_a_coarse_record_with_a_tenth_missing(dtype):
    x, t = lorenz(960, 0.04)
    assert_recovers(js.fit(weak(holed(noisy(x, 0.01), 0.1), t)), LORENZ, 5e-3)

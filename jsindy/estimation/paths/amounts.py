"""What is likely of amounts, such as counts and concentrations: they start and stay positive."""

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr
from jaxtyping import Array, Bool, Float

from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

_NOT_AN_AMOUNT = 1e-3  # the chance that states which were all positive need not be
_DIPS = 0.25  # spreads by which noise may take an amount that is near zero below it


def _are_amounts(law: Law, track: Track) -> Bool[Array, ""]:
    lowest = jnp.nanmin(track.values, axis=0) + track.centre / track.spread
    return (lowest > -_DIPS).all() & (law.system.order == 1) & (law.system.kind == "ode")


def draining_costs(law: Law, track: Track) -> Float[Array, "equations terms"]:
    """In χ², for each term that, if negative, would take an amount below zero."""
    system = law.system
    positive = [True] * (len(system.terms.variables) - track.drive.shape[1])
    positive = jnp.append(jnp.array(positive), (track.drive >= 0).all(axis=0))
    members = system.terms.members
    holds = np.array([[x in term.factors for term in members] for x in system.terms.variables])
    plain = np.array([all(isinstance(x, str) for x in term.factors) for term in members])
    draining = plain & ~(holds & ~positive[:, None]).any(axis=0) & ~holds[: len(system.states)]
    return (_are_amounts(law, track) & draining) * -2 * np.log(_NOT_AN_AMOUNT)


def start_cost(
    law: Law, track: Track, z: Array, variances: Float[Array, "rows measured"]
) -> Float[Array, ""]:
    """−2 ln of the starts' prior, over a flat one. `variances` are those of the path at the values.

    An amount may be of any order of magnitude, so its start is uniform in its logarithm, down to
    what the record resolves. A growth from a small seed would otherwise pay for that seed's digits.
    """
    amounts, errors = z[:, : len(track.centre)] + track.centre / track.spread, jnp.sqrt(variances)
    density = ndtr(amounts / errors) / jnp.minimum(jnp.hypot(amounts, errors), 1)
    counted = track.first[:, None] & track.seen & _are_amounts(law, track)
    return -2 * jnp.log(density + _NOT_AN_AMOUNT).sum(where=counted)

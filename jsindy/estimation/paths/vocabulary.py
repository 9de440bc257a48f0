"""The terms that a search may choose, as directions in w, with what is known or likely of them."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import equalities
from jsindy.core import System, dense
from jsindy.estimation.evidence import allowance, naming_costs
from jsindy.estimation.paths.descent import Belief
from jsindy.estimation.paths.law import Law
from jsindy.forms.track import Track

_LEEWAY = 2.0  # in `Law.units`: terms often cancel, so one may be a few times the typical rate
_NOT_AN_AMOUNT = 2 * np.log(1000)  # Odds against a term that takes an amount below zero.
_FORBIDDEN = 1e9
_DIPS = 0.25  # spreads by which noise may take an amount that is near zero below it


class Vocabulary(NamedTuple):
    """A word is one coefficient. Where an equality ties several, it is a transfer between two.

    Attributes:
        belief: With every word in use.
        places: Each word's first coefficient, among the flattened.
        prices: In χ², for a negative and for a positive value.
        rules: The equalities, on w, that words do not keep by themselves.
    """

    belief: Belief
    places: Int[Array, " words"]
    degrees: Int[Array, " words"]
    allowed: Bool[Array, " words"]
    required: Bool[Array, " words"]
    prices: Float[Array, "2 words"]
    rules: equalities.Equalities | None

    def using(self, words: Bool[Array, " words"]) -> tuple[Belief, Bool[Array, ""]]:
        """The belief in these words alone, and whether they can meet the equalities."""
        belief = self.belief._replace(directions=self.belief.directions * words)
        if self.rules is None:
            return belief, jnp.array(True)
        belief = belief.under(self.rules)
        return belief, ~equalities.violated(self.rules, belief.mean).any()

    def allowing(self, system: System, model_error: Float[Array, " equations"]) -> "Vocabulary":
        """With prices that allow for this much of each equation's χ² being model error."""
        return self._replace(
            prices=self.prices + allowance(system, model_error).ravel()[self.places]
        )

    def price(self, words: Array, v: Array) -> Float[Array, ""]:
        """Of these words, with the signs that they take."""
        return jnp.where(v > 0, self.prices[1], self.prices[0]).sum(where=words)


def _words(system: System) -> tuple[np.ndarray, np.ndarray]:
    """The words as columns over the coefficients, and the equalities that they leave to be met."""
    size, prior = system.shape[0] * system.shape[1], system.prior
    if not prior.equalities:
        return np.eye(size), np.zeros(0, bool)
    (matrix, totals), eye = prior.equality_system(system.shape), np.eye(size)
    tied = matrix != 0
    shared = (tied.sum(axis=0) > 1) | prior.never_dropped(system.shape).ravel()
    simple = (totals == 0) & ~(tied & shared).any(axis=1)
    transfers = [
        eye[a] / row[a] - eye[b] / row[b]
        for row in matrix[simple]
        for a, b in itertools.combinations(np.flatnonzero(row), 2)
    ]
    return np.column_stack([*eye[~tied[simple].any(axis=0)], *transfers]), ~simple


def _draining(law: Law, track: Track) -> Bool[Array, "equations terms"]:
    """Where all states are amounts: the terms that, if negative, would take one below zero."""
    system = law.system
    lowest = jnp.nanmin(track.values, axis=0) + track.centre / track.spread
    amounts = (lowest > -_DIPS).all() & (system.order == 1) & (system.kind == "ode")
    positive = [True] * (len(system.terms.variables) - track.drive.shape[1])
    positive = jnp.append(jnp.array(positive), (track.drive >= 0).all(axis=0))
    members = system.terms.members
    holds = np.array([[x in term.factors for term in members] for x in system.terms.variables])
    plain = np.array([all(isinstance(x, str) for x in term.factors) for term in members])
    return (
        amounts & plain & ~(holds & ~positive[:, None]).any(axis=0) & ~holds[: len(system.states)]
    )


def vocabulary(law: Law, track: Track, allowed: Bool[Array, "equations terms"]) -> Vocabulary:
    """For a law whose w holds every coefficient, and whose `known` ones are the fixed."""
    system, prior, real = law.system, law.system.prior, law.units.dtype
    words, unmet = _words(system)
    touches, places = words != 0, (words != 0).argmax(axis=0)
    directions = jnp.asarray(words, real) / law.units[:, None]
    directions /= jnp.exp(jnp.log(jnp.abs(directions)).mean(axis=0, where=touches))
    signs = dense(prior.signs, system.shape).ravel()
    against = [
        _FORBIDDEN * (signs > 0) + _NOT_AN_AMOUNT * _draining(law, track).ravel(),
        jnp.asarray(_FORBIDDEN * (signs < 0)),
    ]
    prices = [against[side] @ (words > 0) + against[1 - side] @ (words < 0) for side in (0, 1)]
    degrees = np.array([len(term.factors) for term in system.terms.members])
    rules = None
    if unmet.any():
        matrix, totals = (
            jnp.asarray(part[unmet], real) for part in prior.equality_system(system.shape)
        )
        rules = equalities.rescale((matrix, totals), 1 / law.units)
    barred = (~allowed | prior.is_fixed(system.shape)).ravel()
    allowed = ~(touches & barred[:, None]).any(axis=0)
    return Vocabulary(
        Belief(0 * law.units, directions, jnp.full(len(places), _LEEWAY, real)),
        jnp.asarray(places),
        jnp.asarray(degrees[places % len(degrees)]),
        allowed,
        allowed & (dense(prior.kept, system.shape).ravel() != 0)[places],
        (jnp.stack(prices) + naming_costs(system)[places % len(degrees)]).astype(real),
        rules,
    )

"""The terms that a search may choose, as directions in w, with what is known or likely of them."""

import itertools
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from jsindy._numerics import equalities, lapack, triangular_factor
from jsindy.core import System, dense
from jsindy.estimation.evidence import allowance, naming_costs
from jsindy.estimation.paths.amounts import draining_costs
from jsindy.estimation.paths.descent import Belief
from jsindy.estimation.paths.law import Law
from jsindy.estimation.paths.sizes import firmness
from jsindy.forms.track import Track

_FORBIDDEN = 1e9
# In χ². Evidence under this is barely worth a mention (Kass and Raftery, JASA 90, 1995), and
# then the sparser model stands.
_BARE_MENTION = 2.0


class Vocabulary(NamedTuple):
    """A word is one coefficient. Where an equality ties several, it is a transfer between two.

    Attributes:
        belief: With every word in use.
        held_back: The firmness of an opening's belief.
        places: Each word's first coefficient, among the flattened.
        prices: In χ², for a negative and for a positive value.
        rules: The equalities, on w, that words do not keep by themselves.
    """

    belief: Belief
    held_back: Float[Array, "words words"]
    places: Int[Array, " words"]
    degrees: Int[Array, " words"]
    allowed: Bool[Array, " words"]
    required: Bool[Array, " words"]
    prices: Float[Array, "2 words"]
    rules: equalities.Equalities | None

    def using(
        self, words: Bool[Array, " words"], opening: bool = False
    ) -> tuple[Belief, Bool[Array, ""]]:
        """The belief, given that the other words are zero; and whether it meets the equalities."""
        mean, directions, firmness = self.belief
        rows = [(self.held_back if opening else firmness) * words, jnp.diag(~words)]
        belief = Belief(mean, directions * words, triangular_factor(jnp.vstack(rows)))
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


def vocabulary(
    law: Law, track: Track, z: Array, allowed: Bool[Array, "equations terms"]
) -> Vocabulary:
    """For a law whose w holds every coefficient, and whose `known` ones are the fixed."""
    system, prior, real = law.system, law.system.prior, law.units.dtype
    words, unmet = _words(system)
    touches, places = words != 0, (words != 0).argmax(axis=0)
    directions = jnp.asarray(words, real) / law.units[:, None]
    directions /= jnp.exp(jnp.log(jnp.abs(directions)).mean(axis=0, where=touches))
    signs = dense(prior.signs, system.shape).ravel()
    against = [
        _FORBIDDEN * (signs > 0) + draining_costs(law, track).ravel(),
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
    allowed = ~(barred[:, None] & touches).any(axis=0)
    plain, held_back = firmness(law, track, z, lapack.pinv(directions), places)
    return Vocabulary(
        Belief(0 * law.units, directions, plain),
        held_back,
        jnp.asarray(places),
        jnp.asarray(degrees[places % len(degrees)]),
        allowed,
        allowed & (dense(prior.kept, system.shape).ravel() != 0)[places],
        (jnp.stack(prices) + naming_costs(system)[places % len(degrees)] + _BARE_MENTION).astype(
            real
        ),
        rules,
    )

"""The polynomial operators of a reduced model, as a library."""

import dataclasses
import itertools
import math
from collections.abc import Iterable

from jsindy.data import limits
from jsindy.library import Library, Term

LETTERS = "cAHGBN"


def operator_terms(letter: str, states: tuple[str, ...], inputs: tuple[str, ...]) -> list[Term]:
    """One operator's columns. Products run q₀², q₁q₀, q₁², q₂q₀, as in opinf."""
    if letter == "B":
        return [Term.of([u]) for u in inputs]
    if letter == "N":
        return [Term.of([q, u]) for u in inputs for q in states]
    degree = LETTERS.index(letter)
    limits.check_terms(math.comb(len(states) + degree - 1, degree))
    places = itertools.combinations_with_replacement(range(len(states)), degree)
    return [Term.of(states[i] for i in each) for each in sorted(places, key=lambda p: p[::-1])]


@dataclasses.dataclass(frozen=True)
class Operators(Library):
    letters: str
    rank: int

    def expand(self, variables: tuple[str, ...]) -> Iterable[Term]:
        states, inputs = variables[: self.rank], variables[self.rank :]
        if not set(self.letters) <= set(LETTERS):
            raise ValueError(f"operators must be letters of {LETTERS!r}, not {self.letters!r}.")
        if bool(inputs) != bool(set(self.letters) & set("BN")):
            raise ValueError('Give inputs `u` together with the operator "B" or "N".')
        return [term for letter in self.letters for term in operator_terms(letter, states, inputs)]

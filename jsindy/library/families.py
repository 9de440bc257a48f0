"""The built-in families of terms."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping

from jaxtyping import ArrayLike

from jsindy.data import limits
from jsindy.library.base import Library, Variables
from jsindy.library.terms import BuiltIn, Custom, Term


@dataclasses.dataclass(frozen=True)
class _Polynomial(Library):
    degree: int
    constant: bool = True
    interactions: bool = True
    powers: bool = True

    def __post_init__(self) -> None:
        if self.degree < 0 or self.degree != int(self.degree):
            raise ValueError(f"degree must be a whole number from 0 up, not {self.degree}.")

    def expand(self, variables: Variables) -> Iterable[Term]:
        top = self.degree if self.powers or self.interactions else min(self.degree, 1)
        degrees, width = range(0 if self.constant else 1, int(top) + 1), len(variables)
        if not self.interactions:
            limits.check_terms(width * len(degrees))
            return [Term.of([name] * k) for k in degrees for name in variables]
        limits.check_terms(sum(math.comb(width + (k - 1) * self.powers, k) for k in degrees))
        choose = itertools.combinations_with_replacement if self.powers else itertools.combinations
        return [Term.of(factors) for k in degrees for factors in choose(variables, k)]


def polynomial(
    degree: int = 2, *, constant: bool = True, interactions: bool = True, powers: bool = True
) -> Library:
    """Monomials up to `degree`, in PySINDy's order: 1, x0, x1, x0^2, x0 x1, x1^2.

    Args:
        degree: The highest total degree.
        constant: Whether to hold the term 1.
        interactions: Whether to hold products of different variables.
        powers: Whether a variable may appear more than once in a term.

    Returns:
        A library. By default it has C(n + degree, degree) terms over n variables.

    Examples:
        >>> js.library.polynomial(2)([2.0, 3.0]).tolist()
        [1.0, 2.0, 3.0, 4.0, 6.0, 9.0]
    """
    return _Polynomial(degree, constant, interactions, powers)


def identity() -> Library:
    """The variables themselves: for linear models, and for features computed elsewhere.

    Returns:
        A library of n terms over n variables.

    Examples:
        >>> js.library.identity().bind(["x", "y"]).names
        ('x', 'y')
    """
    return _Polynomial(1, constant=False)


@dataclasses.dataclass(frozen=True)
class _Chebyshev(Library):
    monomials: Library

    def expand(self, variables: Variables) -> Iterable[Term]:
        return [
            Term.of(BuiltIn("chebyshev", k, str(x)) for x, k in Counter(term.factors).items())
            for term in self.monomials.expand(variables)
        ]


def chebyshev(degree: int = 2, *, constant: bool = True, interactions: bool = True) -> Library:
    """`polynomial` with Tₖ(x) in place of xᵏ: well conditioned for variables in [−1, 1].

    Tₖ(cos θ) = cos kθ, so that T₂(x) = 2x² − 1.

    Returns:
        A library with as many terms as `polynomial` has, in the same order.

    Examples:
        >>> js.library.chebyshev(3)([0.5]).tolist()
        [1.0, 0.5, -0.5, -1.0]
    """
    return _Chebyshev(_Polynomial(degree, constant, interactions))


@dataclasses.dataclass(frozen=True)
class _Fourier(Library):
    frequencies: int
    functions: tuple[str, ...]

    def expand(self, variables: Variables) -> Iterable[Term]:
        limits.check_terms(self.frequencies * len(variables) * len(self.functions))
        choices = itertools.product(range(1, self.frequencies + 1), variables, self.functions)
        return [Term.of([BuiltIn(function, k, x)]) for k, x, function in choices]


def fourier(frequencies: int = 1, *, sin: bool = True, cos: bool = True) -> Library:
    """sin(k x) and cos(k x) of each variable, for k from 1 to `frequencies`.

    Returns:
        A library in order of k, then of variable: by default 2n terms for each k over n variables.

    Examples:
        >>> js.library.fourier(2).bind(["x"]).names
        ('sin(1 x)', 'cos(1 x)', 'sin(2 x)', 'cos(2 x)')
    """
    return _Fourier(frequencies, ("sin",) * sin + ("cos",) * cos)


@dataclasses.dataclass(frozen=True)
class _Each(Library):
    functions: tuple[tuple[str, Callable[..., ArrayLike]], ...]
    arity: int

    def expand(self, variables: Variables) -> Iterable[Term]:
        limits.check_terms(len(self.functions) * math.comb(len(variables), self.arity))
        return [
            Term.of([Custom(name, function, arguments)])
            for name, function in self.functions
            for arguments in itertools.combinations(variables, self.arity)
        ]


def each(functions: Mapping[str, Callable[..., ArrayLike]], arity: int = 1) -> Library:
    """Each function of each variable, or of each pair (`arity=2`) or triple of them.

    Returns:
        A library with C(n, arity) terms for each function, over n variables.

    Examples:
        >>> js.library.each({"tanh": jnp.tanh}).bind(["x", "y"]).names
        ('tanh(x)', 'tanh(y)')
    """
    return _Each(tuple(functions.items()), arity)

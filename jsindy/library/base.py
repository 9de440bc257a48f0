"""Libraries, and the ways to combine them."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence

import jax
from jaxtyping import Array, ArrayLike, Inexact

from jsindy._numerics import compiled, namespace
from jsindy.data import TableLike, in_order, limits, read_numbers, working_dtype
from jsindy.library.terms import TIME, Custom, Factor, Sample, Term, Terms

Variables = tuple[str, ...]
CustomTerms = Mapping[str, Callable[[Sample], ArrayLike]]
_values = compiled(Terms.__call__)


class Library(abc.ABC):
    """Candidate terms. The variables' names and number come from the data.

    `a + b` joins two libraries without repeats, and `a * b` takes all products of their terms.

    Examples:
        >>> library = js.library.polynomial(1) * js.library.fourier(cos=False).on("y")
        >>> library.bind(["x", "y"]).names
        ('sin(1 y)', 'x sin(1 y)', 'y sin(1 y)')
    """

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_static(cls)

    @abc.abstractmethod
    def expand(self, variables: Variables) -> Iterable[Term]:
        """The terms over these variables, in order."""

    def bind(self, variables: Sequence[str], *, time: bool = False) -> Terms:
        """The terms over these variables, each once, ready to evaluate.

        With `time`, a last variable t is added if a term reads it and no variable has that name.
        """
        return _bind(self, tuple(variables), tuple(map(type, variables)), time)

    def __call__(
        self, x: TableLike, names: Sequence[str] | None = None
    ) -> Inexact[Array, "... terms"]:
        """The terms' values at one sample, or at each of many. A table names the variables."""
        values, labels, _ = read_numbers(in_order(x, tuple(names)) if names else x, "x")
        values = namespace(values).atleast_1d(values)
        terms = self.bind(names or labels or [f"x{i}" for i in range(values.shape[-1])])
        return _values(terms.nameless, values.astype(working_dtype(values.dtype)))

    def __add__(self, other: "LibraryLike") -> "Library":
        return _Join(self, as_library(other))

    def __radd__(self, other: "LibraryLike") -> "Library":
        return as_library(other) + self

    def __mul__(self, other: "LibraryLike") -> "Library":
        return _Product(self, as_library(other))

    def __rmul__(self, other: "LibraryLike") -> "Library":
        return as_library(other) * self

    def on(self, *variables: str) -> "Library":
        """This library over the named variables alone, of which the time, "t", may be one."""
        return _Limited(self, variables)


LibraryLike = Library | CustomTerms


@dataclasses.dataclass(frozen=True)
class Listed(Library):
    members: tuple[Term, ...]

    def expand(self, variables: Variables) -> Iterable[Term]:
        return self.members


def custom(terms: CustomTerms) -> Library:
    """Terms of your own, by name: `{"x z": lambda s: s.x * s.z}`.

    Each function takes one sample and reads variables as `s.x`, `s["x'"]` or `s[0]`. The dict
    itself is accepted wherever a library is. Keep the same functions to avoid recompiling.

    Returns:
        A library with one term for each function, in the dict's order.

    Examples:
        >>> library = js.library.custom({"x/y": lambda s: s.x / s.y})
        >>> library({"x": 3.0, "y": 4.0}).tolist()
        [0.75]
    """
    return Listed(tuple(Term.of([Custom(name, function)]) for name, function in terms.items()))


def as_library(library: LibraryLike) -> Library:
    """Read an argument that may be a library or a dict of custom terms.

    Returns:
        The library itself, or `custom` of the dict.

    Examples:
        >>> js.library.as_library({"x y": lambda s: s.x * s.y}).bind(["x", "y"]).names
        ('x y',)
    """
    if not isinstance(library, Library | Mapping):
        raise TypeError(
            f"Expected a library, such as js.library.polynomial(2), or a dict of name to "
            f"function, not {library!r}."
        )
    return library if isinstance(library, Library) else custom(library)


@dataclasses.dataclass(frozen=True)
class _Join(Library):
    left: Library
    right: Library

    def expand(self, variables: Variables) -> Iterable[Term]:
        return [*self.left.expand(variables), *self.right.expand(variables)]


@dataclasses.dataclass(frozen=True)
class _Product(Library):
    left: Library
    right: Library

    def expand(self, variables: Variables) -> Iterable[Term]:
        left, right = list(self.left.expand(variables)), list(self.right.expand(variables))
        limits.check_terms(len(left) * len(right))
        return [Term.of(a.factors + b.factors) for a in left for b in right]


@dataclasses.dataclass(frozen=True)
class _Limited(Library):
    library: Library
    variables: Variables

    def expand(self, variables: Variables) -> Iterable[Term]:
        if unknown := [name for name in self.variables if name not in (*variables, TIME)]:
            raise ValueError(f"The library is on {unknown}, but the variables are {variables}.")
        # A PDE's variables know which derivative they are, and the user's plain names do not.
        own = {name: name for name in variables}
        return self.library.expand(tuple(own.get(name, name) for name in self.variables))


@functools.lru_cache(maxsize=256)
def _bind(library: Library, variables: Variables, kinds: tuple[type, ...], time: bool) -> Terms:
    """`kinds` keeps a PDE's variables apart in the cache from plain names that equal them."""
    if len(set(variables)) < len(variables):
        raise ValueError(f"Each variable needs a name of its own, but they are {variables}.")
    place: dict[Factor, int] = {name: i for i, name in enumerate(variables)}
    by_factors: dict[frozenset[tuple[Factor, int]], Term] = {}
    for term in library.expand(variables):
        powers = tuple(sorted(term.powers, key=lambda pair: place.get(pair[0], len(place))))
        by_factors.setdefault(frozenset(powers), Term(powers))
    by_name: dict[str, Term] = {}
    for term in by_factors.values():
        first = by_name.setdefault(term.name, term)
        # A custom term that takes another's name is trusted to be that term.
        if first != term and not any(isinstance(f, Custom) for f in first.factors + term.factors):
            raise ValueError(f"Two terms are named {term.name!r}. Rename one of {variables}.")
    if not by_name:
        raise ValueError(f"The library has no terms over {variables}.")
    limits.check_terms(len(by_name))
    terms = Terms(variables, tuple(by_name.values()))
    timed = Terms((*variables, TIME), terms.members, unlisted=1)
    offered = timed if time and TIME not in variables else terms
    if unknown := sorted(terms.named.difference(offered.variables)):
        raise ValueError(f"The terms use {unknown}, but the variables are {variables}.")
    return timed if offered is timed and TIME in timed.used else terms

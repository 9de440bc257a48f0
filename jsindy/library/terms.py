"""Terms as products of powers of factors, so that they can be named, multiplied and exported."""

import dataclasses
import functools
import math
import numbers
import operator
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Inexact

from jsindy._numerics import HostArray, namespace, users_call, users_function
from jsindy.library.expressions import Expression

TIME = "t"
_FEW_TERMS = 40  # Written out, their sum is one fused loop, which beats many tiny matrix products.


class Partial(str):
    """A field or one of its derivatives, named as in u_xx. `orders` starts with time's."""

    field: int
    orders: tuple[int, ...]

    def __new__(cls, name: str, field: int = 0, orders: Iterable[int] = ()) -> Self:
        self = super().__new__(cls, name)
        self.field, self.orders = field, tuple(orders)
        return self


class Sample:
    """One sample, as a custom term sees it: `s.x`, `s["θ (rad)"]` or `s[0]`.

    The last `unlisted` names have no place, so that `s[-1]` is never the time.
    """

    def __init__(
        self, names: tuple[str, ...], read: Callable[[str], Array], unlisted: int = 0
    ) -> None:
        self.__names, self.__read, self.__listed = names, read, names[: len(names) - unlisted]

    def __getitem__(self, key: str | int) -> Array:
        if isinstance(key, str) and key not in self.__names:
            raise ValueError(f"A term uses {key!r}, but the variables are {self.__listed}.")
        return self.__read(key if isinstance(key, str) else self.__listed[key])

    def __getattr__(self, name: str) -> Array:
        if name.startswith("__"):
            raise AttributeError(name)
        return self[name]


class Constants(Sample):
    """The constants, as a known form sees them: `p.ka` or `p["ka"]`."""

    def __init__(self, names: tuple[str, ...], read: Callable[[str], Array]) -> None:
        super().__init__(names, read)
        self.__names = names

    def __getitem__(self, key: str | int) -> Array:
        if isinstance(key, str) and key not in self.__names:
            raise ValueError(f"The form uses p.{key}, but the constants are {self.__names}.")
        return super().__getitem__(key)


Form = Callable[[Sample, Constants], Mapping[str, ArrayLike]]


def rates_of(form: Form, sample: Sample, constants: Constants) -> Mapping[str, ArrayLike]:
    rates = users_call("The form", form, sample, constants)
    if not isinstance(rates, Mapping) or not all(isinstance(name, str) for name in rates):
        raise TypeError(
            'The form must return a dict of each state\'s name to its rate, as {"x": -p.k * s.x}, '
            f"not {list(rates) if isinstance(rates, Mapping) else type(rates).__name__}."
        )
    for name, rate in rates.items():
        if not isinstance(rate, (jax.Array, np.ndarray, numbers.Number)) or np.ndim(rate):
            raise ValueError(f"The rate of {name!r} must be one number, not {rate!r}.")
    return rates


@dataclasses.dataclass(frozen=True)
class Rate:
    """One state's rate in a known form, as the function of a custom term."""

    form: Form
    label: str
    state: str
    constants: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{self.label}(s, p)[{self.state!r}]"

    def __call__(self, sample: Sample) -> ArrayLike:
        return self.form(sample, Constants(self.constants, sample.__getitem__))[self.state]


def _chebyshev(degree: int, x: Array) -> Array:
    previous, current = x**0, x
    for _ in range(degree - 1):
        previous, current = current, 2 * x * current - previous
    return current


# For each built-in function of an integer k and a variable x: its name and its value.
BUILT_IN: dict[str, tuple[str, Callable[[int, Array], Array]]] = {
    "sin": ("sin({k} {x})", lambda k, x: namespace(x).sin(k * x)),
    "cos": ("cos({k} {x})", lambda k, x: namespace(x).cos(k * x)),
    "chebyshev": ("T{k}({x})", _chebyshev),
    "conj": ("conj({x})", lambda k, x: x.conj()),
}


@dataclasses.dataclass(frozen=True)
class BuiltIn:
    function: str
    k: int
    variable: str

    @property
    def name(self) -> str:
        return BUILT_IN[self.function][0].format(k=self.k, x=self.variable)

    def __call__(self, sample: Sample) -> Array:
        return BUILT_IN[self.function][1](self.k, sample[self.variable])


@dataclasses.dataclass(frozen=True)
class Custom:
    """A user's function: of the sample, or of the named `arguments` where there are any."""

    label: str
    function: Callable[..., ArrayLike]
    arguments: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return f"{self.label}({', '.join(self.arguments)})" if self.arguments else self.label

    def __call__(self, sample: Sample) -> Array:
        arguments = [sample[name] for name in self.arguments] or [sample]
        value = users_function(f"The term {self.label!r}", self.function, *arguments)
        if value.shape != ():
            raise ValueError(f"The term {self.label!r} gives shape {value.shape} for one sample.")
        return value


@dataclasses.dataclass(frozen=True)
class _ByName:
    """A function of the sample, which reads it under `names` whatever its own have become."""

    function: Callable[[Sample], ArrayLike]
    names: tuple[str, ...]
    own: tuple[str, ...]
    unlisted: int

    def __call__(self, sample: Sample) -> ArrayLike:
        own = dict(zip(self.names, self.own, strict=True))
        return self.function(Sample(self.names, lambda name: sample[own[name]], self.unlisted))


def _numbered(place: int, name: str) -> str:
    if not isinstance(name, Partial):
        return f"#{place}"
    suffix = f"{name.field, name.orders}" if any(name.orders) else ""
    return Partial(f"#{place}{suffix}", name.field, name.orders)


Function = BuiltIn | Custom | Expression
Factor = str | Function  # a string is a variable


def _value(function: Function, sample: Sample) -> Array:
    if isinstance(function, Expression):
        return function.evaluate({name: sample[name] for name in sorted(function.variables)})
    return function(sample)


def _named(factor: Factor) -> Iterable[str]:
    """The variables that it reads, as far as they are known without calling it."""
    if isinstance(factor, Custom):
        return factor.arguments
    if isinstance(factor, Expression):
        return factor.variables
    return [factor if isinstance(factor, str) else factor.variable]


@dataclasses.dataclass(frozen=True)
class Term:
    """A product of powers of factors, each a variable's name or a function. With none it is 1.

    Examples:
        >>> js.library.Term.of(["x", "y", "x"]).name
        'x^2 y'
    """

    powers: tuple[tuple[Factor, int], ...]

    @staticmethod
    def of(factors: Iterable[Factor]) -> "Term":
        """The product of these factors, which may repeat."""
        return Term(tuple(Counter(factors).items()))

    @property
    def factors(self) -> tuple[Factor, ...]:
        """Each factor as often as its power."""
        return tuple(factor for factor, power in self.powers for _ in range(power))

    @property
    def is_rate(self) -> bool:
        """Whether it is a whole right-hand side of a known form."""
        match self.factors:
            case (Expression() | Custom(function=Rate()),):
                return True
        return False

    @property
    def name(self) -> str:
        def show(factor: Factor, power: int) -> str:
            text = factor if isinstance(factor, str) else factor.name
            outside = re.sub(r"\(.*\)", "", text)
            loose = "+-/ ^*" if power > 1 else "+-/" if len(self.powers) > 1 else ""
            if isinstance(factor, Custom | Expression) and set(outside) & set(loose):
                text = f"({text})"
            return text if power == 1 else f"{text}^{power}"

        return " ".join(show(*pair) for pair in self.powers) or "1"


@dataclasses.dataclass(frozen=True)
class Terms:
    """A library bound to named variables. Call it on (..., variables) for (..., terms).

    The last `unlisted` variables, the time and any constants, are read by name alone.

    Examples:
        >>> terms = js.library.polynomial(2).bind(["x"])
        >>> terms.names, terms(jnp.array([3.0])).tolist()
        (('1', 'x', 'x^2'), [1.0, 3.0, 9.0])
    """

    variables: tuple[str, ...]
    members: tuple[Term, ...]
    unlisted: int = 0

    def __len__(self) -> int:
        return len(self.members)

    def __hash__(self) -> int:
        return self._hash

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.variables, self.members))

    def only(self, members: Iterable[Term]) -> "Terms":
        """These terms over the same variables."""
        return dataclasses.replace(self, members=tuple(members))

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(term.name for term in self.members)

    @functools.cached_property
    def nameless(self) -> "Terms":
        """The same terms over numbered variables, and so equal for any names of those.

        A custom term that takes the whole sample keeps the names, since it may read them.
        """
        old = self.variables
        new = {name: _numbered(place, name) for place, name in enumerate(old)}

        def renamed(factor: Factor) -> Factor:
            if isinstance(factor, str):
                return new[factor]
            if isinstance(factor, BuiltIn):
                return BuiltIn(factor.function, factor.k, new[factor.variable])
            if isinstance(factor, Expression):
                return factor.renamed(new)
            by_name = _ByName(factor.function, old, tuple(new.values()), self.unlisted)
            named = factor.function if factor.arguments else by_name
            return Custom(factor.label, named, tuple(new[x] for x in factor.arguments))

        if tuple(new.values()) == old:
            return self
        members = (Term(tuple((renamed(f), k) for f, k in term.powers)) for term in self.members)
        terms = Terms(tuple(new.values()), tuple(members), self.unlisted)
        return _interned(terms, type(self.variables[0]))

    @property
    def custom(self) -> list[Custom | Expression]:
        """The user's own factors, which may jump or be undefined."""
        return [function for function in self._recipe[0] if not isinstance(function, BuiltIn)]

    @functools.cached_property
    def _recipe(self) -> tuple[list[Function], np.ndarray]:
        """The functions, and each term's factors as places in [1, variables, functions]."""
        used = dict.fromkeys(factor for term in self.members for factor in term.factors)
        functions = [factor for factor in used if not isinstance(factor, str)]
        place = {factor: i + 1 for i, factor in enumerate([*self.variables, *functions])}
        places = np.zeros((max(1, *(len(term.factors) for term in self.members)), len(self)), int)
        for column, term in enumerate(self.members):
            places[: len(term.factors), column] = [place[factor] for factor in term.factors]
        return functions, places

    @functools.cached_property
    def named(self) -> frozenset[str]:
        """The variables that the terms name. A function of the sample may read others."""
        return frozenset(x for term in self.members for f, _ in term.powers for x in _named(f))

    @functools.cached_property
    def used(self) -> frozenset[str]:
        """The variables that the terms read."""
        read = set(self.named)

        def call(x: Array) -> list[Array]:
            sample = self._sample(lambda name: read.add(name) or x)
            return [function(sample) for function in unknown]

        if unknown := [f for f in self.custom if isinstance(f, Custom) and not f.arguments]:
            jax.eval_shape(call, 1.0)
        return frozenset(read)

    def _sample(self, read: Callable[[str], Array]) -> Sample:
        return Sample(self.variables, read, self.unlisted)

    def pointwise(self, term: Term, values: Mapping[str, Array]) -> Array:
        """One term, where each variable that it reads is an array of one shape."""

        def one(*sample: Array) -> Array:
            known = dict(zip(values, sample, strict=True))
            named = self._sample(known.__getitem__)
            factors = (known[f] if isinstance(f, str) else _value(f, named) for f in term.factors)
            return jnp.asarray(math.prod(factors))

        return jnp.vectorize(one)(*values.values())

    def _factors(self, sample: HostArray) -> HostArray:
        named = self._sample(lambda name: sample[self.variables.index(name)])
        extra = [_value(f, named).astype(sample.dtype)[None] for f in self._recipe[0]]
        return namespace(sample).concatenate([np.ones(1, sample.dtype), sample, *extra])

    def on_host(self, sample: np.ndarray) -> np.ndarray:
        """The terms at one sample, in NumPy."""
        return self._products(np.asarray(self._factors(sample)))

    def __call__(self, values: Inexact[Array, "... variables"]) -> Inexact[Array, "... terms"]:
        return self._products(jnp.vectorize(self._factors, signature="(v)->(f)")(values))

    def combine(
        self, coefficients: Inexact[Array, "n terms"], sample: Array
    ) -> Inexact[Array, " n"]:
        """`coefficients @ self(sample)`, where a term that no row uses may be undefined."""
        return self._sum(coefficients, self._factors(sample))

    def slopes(
        self, coefficients: Inexact[Array, "n terms"], sample: Array, count: int
    ) -> Inexact[Array, "n count"]:
        """Of `combine`, in the first `count` variables. A function with no slope counts as flat."""
        factors, along = jax.linearize(self._factors, sample)

        def slope(direction: Array) -> Array:
            inner = along(direction)
            inner = jnp.where(jnp.isfinite(inner), inner, 0)
            return jax.jvp(functools.partial(self._sum, coefficients), (factors,), (inner,))[1]

        return jax.vmap(slope, out_axes=1)(jnp.eye(count, len(sample), dtype=sample.dtype))

    def _products(self, factors: HostArray) -> HostArray:
        return math.prod(factors[..., row] for row in self._recipe[1])

    def _sum(self, coefficients: Array, factors: Array) -> Array:
        used = (coefficients != 0).any(axis=0) if self.custom else np.ones(len(self), bool)
        if len(self) > _FEW_TERMS:
            return coefficients @ jnp.where(used, self._products(factors), 0)
        terms = (math.prod(factors[int(i)] for i in places if i) for places in self._recipe[1].T)
        parts = (coefficients[:, j] * jnp.where(used[j], term, 0) for j, term in enumerate(terms))
        return functools.reduce(operator.add, parts)


@functools.lru_cache(maxsize=256)
def _interned(terms: Terms, kind: type) -> Terms:
    """One object for equal terms, so that `jit` need not compare them at each call.

    `kind` keeps a PDE's variables apart from the plain names that equal them.
    """
    return terms

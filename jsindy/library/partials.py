"""Libraries for PDEs, over variables that know which derivative of which field they are."""

import dataclasses
import itertools
from collections.abc import Iterable

from jsindy.library.base import Library, LibraryLike, Variables, as_library
from jsindy.library.families import polynomial
from jsindy.library.terms import BuiltIn, Partial, Term, Terms

MOST_ORDER = 6


def partials(fields: Variables, axes: Variables, time_order: int) -> list[Partial]:
    """The fields, their time derivatives below `time_order`, and their space derivatives."""
    picks = [(0,) * k for k in range(time_order)] + [
        pick
        for k in range(1, MOST_ORDER + 1)
        for pick in itertools.combinations_with_replacement(range(1, len(axes)), k)
    ]
    found = []
    for pick in picks:
        suffix = "_" * bool(pick) + "".join(axes[i] for i in pick)
        orders = [pick.count(axis) for axis in range(len(axes))]
        found += [Partial(name + suffix, field, orders) for field, name in enumerate(fields)]
    return found


def bind_fields(library: LibraryLike, fields: Variables, axes: Variables, time_order: int) -> Terms:
    """The library over the fields, and over those derivatives and coordinates that it uses."""
    known = partials(fields, axes, time_order)
    offered = as_library(library).bind([*known, *axes])
    used = offered.used | set(fields)
    return Terms(tuple(name for name in (*known, *axes) if name in used), offered.members)


@dataclasses.dataclass(frozen=True)
class _Pde(Library):
    functions: Library
    order: int
    conjugates: bool

    def expand(self, variables: Variables) -> Iterable[Term]:
        known = [name for name in variables if isinstance(name, Partial)]
        if not known:
            raise ValueError("library.pde is for pde, weak_pde, discover_pde and neural.discover.")
        fields = tuple(name for name in known if not any(name.orders))
        mirrored = {f"conj({name})": BuiltIn("conj", 0, name) for name in fields if self.conjugates}
        functions = [
            tuple(mirrored.get(f, f) if isinstance(f, str) else f for f in term.factors)
            for term in self.functions.expand((*fields, *mirrored))
        ]
        factors = [(x,) for x in known if any(x.orders) and sum(x.orders[1:]) <= self.order]
        products = itertools.product([(), *factors], dict.fromkeys([(), *functions]))
        return [Term.of(f + d) for d, f in products if d or f in functions]


def pde(functions: int | LibraryLike = 2, order: int = 2, *, conjugates: bool = False) -> Library:
    """Functions of the fields, alone and times each derivative: 1, u, u^2, u_x, u u_x, ...

    Args:
        functions: A polynomial degree, or any library over the fields.
        order: The highest order of the space derivatives, mixed ones included; at most 6.
        conjugates: Whether the functions also see conj(u), which a complex field's |u|²u needs.

    Returns:
        A library for `js.pde`, `js.weak_pde`, `js.discover_pde` and `js.neural.discover`.

    Examples:
        >>> t, x = np.linspace(0, 1, 20), np.linspace(0, 6, 30)
        >>> js.pde(np.sin(x - t[:, None]), t, space={"x": x}, library=js.library.pde(1, 1)).terms
        ('1', 'u', 'u_x', 'u u_x')
    """
    if not 0 <= order <= MOST_ORDER:
        raise ValueError(f"order must be from 0 to {MOST_ORDER}, not {order}.")
    library = polynomial(functions) if isinstance(functions, int) else as_library(functions)
    return _Pde(library, order, conjugates)

"""Prior knowledge, by the names of equations and terms."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from jsindy.core.problem import Problem
from jsindy.core.system import Entries, Prior, System, dense

Names = Mapping[str, Iterable[str]] | Iterable[str]
Values = Mapping[str, Mapping[str, float]]


def _by_equation(system: System, names: Names) -> Values:
    by_equation = names if isinstance(names, Mapping) else dict.fromkeys(system.states, names)
    return {
        equation: dict.fromkeys([terms] if isinstance(terms, str) else terms, 1.0)
        for equation, terms in by_equation.items()
    }


def _entries(system: System, values: Values) -> Entries:
    return tuple(
        (system.place(equation, term), np.asarray(value).item())
        for equation, terms in values.items()
        for term, value in terms.items()
    )


def constrain[P: Problem](
    problem: P,
    *,
    allow: Names | None = None,
    forbid: Names = (),
    keep: Names = (),
    fix: Values | None = None,
    signs: Values | None = None,
    equalities: Sequence[tuple[Values, float]] = (),
    conserve: Mapping[str, float] | Iterable[str] = (),
) -> P:
    """The problem with what you know of its coefficients. Every fit and member then obeys it.

    Equations are named by their states. `allow`, `forbid` and `keep` take `{equation: terms}`, or
    one list of terms for all equations.

    Args:
        problem: From any formulation.
        allow: The only terms that those equations may use.
        forbid: Terms that they may not use.
        keep: Terms that are never dropped.
        fix: Known values, as `{"y": {"x": 28}}`.
        signs: Known signs, 1 or −1, in the same form. Zero satisfies either.
        equalities: Pairs of weights in that form and the total that they give:
            `({"x": {"x": 1, "y": 1}}, 0)` makes two coefficients of x' opposite.
        conserve: States whose sum never changes, or `{state: weight}` for a weighted sum.

    Returns:
        The problem, with these constraints added to any that it has.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> known = js.constrain(js.ode(np.exp(-t), t), fix={"x0": {"1": 0}}, forbid=["x0^2"])
        >>> print(js.fit(known, js.LeastSquares()))
        x0' = -1.000 x0
    """
    system, old = problem.system, problem.system.prior

    def marked(names: Names) -> np.ndarray:
        return dense(_entries(system, _by_equation(system, names)), system.shape) != 0

    allowed = ~marked(forbid)
    if allow is not None:
        named = [system.equation(equation) for equation in _by_equation(system, allow)]
        allowed[named] &= marked(allow)[named]
    prior = Prior(
        old.kept + _entries(system, _by_equation(system, keep)),
        old.fixed + _entries(system, fix or {}),
        old.signs + tuple((place, float(np.sign(s))) for place, s in _entries(system, signs or {})),
        old.equalities
        + tuple(
            (_entries(system, weights), total)
            for weights, total in (*equalities, *_conserved(system, conserve))
        ),
    )
    fixed = dense(prior.fixed, system.shape)
    clashes = ((dense(prior.kept, system.shape) != 0) | (fixed != 0)) & ~allowed
    for i, j in np.argwhere(clashes | (np.real(fixed) * dense(prior.signs, system.shape) < 0))[:1]:
        raise ValueError(
            f"The constraints on {system.terms.names[j]} in {system.left_sides[i]} "
            "contradict each other."
        )
    problem = problem.replace(system=dataclasses.replace(system, prior=prior))
    return problem if allowed.all() else problem.restrict(allowed)


def _conserved(
    system: System, states: Mapping[str, float] | Iterable[str]
) -> list[tuple[Values, float]]:
    """Each term cancels across the equations. A map also carries the last sum over."""
    weights = states if isinstance(states, Mapping) else dict.fromkeys(states, 1.0)
    return [
        (
            {state: {term: weight} for state, weight in weights.items()},
            weights.get(term, 0.0) if system.kind == "map" else 0.0,
        )
        for term in system.terms.names
        if weights
    ]

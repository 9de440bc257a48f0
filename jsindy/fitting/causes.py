"""A verdict in words: what went wrong, its likely cause, and a remedy."""

import itertools
from collections.abc import Iterator, Sequence

import jax
import numpy as np

from jsindy._numerics import HostArray
from jsindy.core import Status, System, Verdict, linear_combination, number
from jsindy.errors import FLOAT64_HINT

_COARSE = 0.4  # of the spread between samples: a sine wave with sixteen samples a period
_ROUNDED = 1e-4  # of the spread: products of such states keep under two digits of their variation


def relation(dependency: HostArray, system: System) -> str:
    """A dependency among the states, as an equation."""
    *weights, offset = np.asarray(dependency)
    return f"{linear_combination(np.array(weights), system.states, 3)} = {number(-offset, 3)}"


def term_at(place: int, system: System) -> str:
    equation, term = divmod(place, len(system.terms))
    return f"{system.terms.names[term]} in {system.left_sides[equation]}"


def summary(verdict: Verdict | None, states: Sequence[str]) -> list[str]:
    """A report's line on the runs, if it has a verdict."""
    if verdict is None:
        return []
    figures = zip(states, np.asarray(verdict.error), np.asarray(verdict.allowed), strict=True)
    errors = (f"{name} {error:.0%} (limit {limit:.0%})".lstrip() for name, error, limit in figures)
    return [f"Error of short runs, beyond the noise, at most: {', '.join(errors)}"]


def set_aside(outliers: HostArray) -> list[str]:
    """A report's line on the rows that hold an outlier, if any does."""
    rows = np.flatnonzero(np.asarray(outliers).any(axis=-1))
    more = f" and {len(rows) - 30:,} more" * (len(rows) > 30)
    return [f"Outliers set aside in rows {', '.join(map(str, rows[:30]))}{more}"] * bool(len(rows))


def undetermined(which: HostArray, system: System) -> list[str]:
    """A sentence on the constants that the data leave open, if any."""
    names = ", ".join(itertools.compress(system.constants, np.asarray(which)))
    remedy = "Fix or merge some constants, give a start in x0, or measure more."
    return [f"The data cannot determine {names}. {remedy}"] * bool(names)


def explain(verdict: Verdict, system: System, empty: HostArray) -> str:
    """Whatever is amiss, given which equations are empty. It is blank if nothing is."""
    verdict = jax.tree.map(np.asarray, verdict)
    coarse = _rough(verdict, system)
    if int(verdict.status) == Status.MISFIT or (empty & coarse).any():
        related = [] if coarse.any() else _dependency(verdict, system)
        findings = [*_misfit(verdict, system), *_flaws(verdict, system), *related]
        return " ".join([*findings, *_likely_causes(verdict, system)])
    findings = [*_ambiguities(verdict, system)]
    if findings and coarse.any():
        findings.append(f"Most likely {_sampling(system, coarse)}.")
    return " ".join([*_dependency(verdict, system), *findings])


def _sampling(system: System, coarse: HostArray) -> str:
    return (
        f"the sampling of {_names(system, coarse)} is too coarse or too noisy (sample more often)"
    )


def _names(system: System, which: HostArray) -> str:
    return ", ".join(name for name, chosen in zip(system.states, which, strict=True) if chosen)


def _rough(verdict: Verdict, system: System) -> np.ndarray:
    """Which states of a differential equation change too much from sample to sample."""
    if verdict.pace is None or system.kind != "ode":
        return np.zeros(len(system.states), bool)
    return np.asarray(verdict.pace) > _COARSE


def _misfit(verdict: Verdict, system: System) -> Iterator[str]:
    if verdict.missed.any():
        worst = int(np.argmax(np.nan_to_num(verdict.error / verdict.allowed, nan=np.inf)))
        yield (
            "The model does not follow the data: in short runs the misfit of "
            f"{system.states[worst]} is {verdict.error[worst]:.0%} of its spread beyond the noise, "
            f"and the limit is {verdict.allowed[worst]:.0%}."
        )
    if verdict.crowded is not None and verdict.crowded.any():
        yield (
            f"The equation for {_names(system, verdict.crowded)} lacks terms: it needs more "
            "candidates than so wide a library leaves it. Narrow the library, as with "
            "js.constrain(allow=...), or fit js.weak(...) with a solver such as js.STLSQ."
        )


def _flaws(verdict: Verdict, system: System) -> Iterator[str]:
    """Of the samples themselves."""
    if verdict.pinned is not None and verdict.rail is not None and verdict.pinned.any():
        worst = int(verdict.pinned.argmax())
        yield (
            f"{verdict.pinned[worst]:,} samples of {system.states[worst]} are exactly "
            f"{verdict.rail[worst]:.6g}. If the sensor is clipped there, or that is a code for a "
            "missing value, set such values to NaN."
        )
    if verdict.rounding is not None and (rounded := verdict.rounding > _ROUNDED).any():
        dtype = verdict.rounding.dtype
        yield (
            f"The offset of {_names(system, rounded)} leaves {dtype} too few digits. Subtract it"
            + (f", or {FLOAT64_HINT}." if dtype == np.float32 else ".")
        )


def _likely_causes(verdict: Verdict, system: System) -> Iterator[str]:
    higher = f"the order is higher (try order={system.order + 1})"
    if system.kind == "pde":
        causes = ["a source or a coefficient varies (add terms that read s.x or s.t)"]
        causes += [higher] * (system.order == 1)
    else:
        causes = [
            f"an input is {'wrong or ' * bool(system.inputs)}missing (give it as u)",
            higher if system.kind == "ode" else "a delay matters (add it as a column)",
            "a state is not measured",
            "noise drives the system",
        ]
    first = verdict.recurring is None or verdict.recurs
    causes.insert(
        0 if first else 2, f"the {'form' if system.written else 'library'} lacks a term (add it)"
    )
    if (coarse := _rough(verdict, system)).any():
        causes.insert(0, _sampling(system, coarse))
    if verdict.missed.any() or coarse.any():
        lead = "Or else" if any(_flaws(verdict, system)) else "Most likely"
        yield f"{lead} {causes[0]}. Other causes: {'; '.join(causes[1:])}."


def _ambiguities(verdict: Verdict, system: System) -> Iterator[str]:
    if verdict.tie is not None and verdict.tie[0] >= 0:
        kept, other = (term_at(int(place), system) for place in verdict.tie)
        yield (
            f"The data cannot tell {kept} from {other}, so that term is not identified. Leave one "
            "of them out of the library, or add data in which they differ."
        )
    if verdict.doubt is not None and verdict.loose.any():
        yield (
            f"The data do not determine the runs of {_names(system, verdict.loose)}: the "
            f"coefficients' standard errors move them by {verdict.doubt.max():.0%} of the spread. "
            "Add a run from another start, or use "
            f"{'fewer constants' if system.written else 'a smaller library'}."
        )


def _dependency(verdict: Verdict, system: System) -> Iterator[str]:
    if verdict.dependency is not None and verdict.dependency.any():
        yield (
            f"The states are dependent: {relation(verdict.dependency, system)}. So other equations "
            "fit as well, and these are the sparsest found. Drop a state, or add a run that breaks "
            "the dependency."
        )

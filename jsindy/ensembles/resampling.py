"""Resamplers: a key in, a member's row weights and term mask out."""

import abc

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray

from jsindy._numerics import draws
from jsindy.core import Problem, System

_MANY = 1000  # from here Poisson counts total within a few percent of the rows


class Resampler(eqx.Module):
    """What makes one member of an ensemble differ from the next.

    Examples:
        >>> class Coin(js.Resampler):  # Each row is in or out, by the toss of a coin.
        ...     def draw(self, key, problem):
        ...         return jax.random.bernoulli(key, 0.5, (len(problem.features),)), None
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> print(js.aggregate(js.ensemble(problem, js.STLSQ(0.1), key=key, resampler=Coin())))
        x0' = -1.000 x0
    """

    @abc.abstractmethod
    def draw(
        self, key: PRNGKeyArray, problem: Problem
    ) -> tuple[Float[Array, " rows"] | None, Bool[Array, " terms"] | None]:
        """How often each row counts, and which terms are offered. None leaves either whole."""


def _check_units(units: int, what: str) -> None:
    if units < 2:
        raise ValueError(f"Resampling {what} needs at least two of them, but there is {units}.")


def _counts(key: PRNGKeyArray, units: int, size: int | None, replace: bool, what: str) -> Array:
    _check_units(units, what)
    if size is None:
        if replace and units >= _MANY:
            return draws.poisson_counts(key, units)
        size = units if replace else int(0.6 * units)
    if size < 1 or size != int(size) or (size > units and not replace):
        raise ValueError(f"Cannot draw {size} of {units} {what}: size is a count of them.")
    if replace:
        return draws.multinomial_counts(key, units, int(size))
    return draws.smallest(draws.words(key, units), int(size))


class Rows(Resampler):
    """The bootstrap over rows.

    Args:
        size: How many to draw. By default as many as there are with replacement, and 60% without.
            From 1,000 rows up, that default gives each row a Poisson count of mean 1.
        replace: Whether a row may be drawn more than once.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> counts, _ = js.Rows(30, replace=False).draw(key, problem)
        >>> int(counts.sum()), int(counts.max())
        (30, 1)
    """

    size: int | None = eqx.field(static=True, default=None)
    replace: bool = eqx.field(static=True, default=True)

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        units = len(problem.features) // problem.bundle
        counts = _counts(key, units, self.size, self.replace, "rows")
        return jnp.repeat(counts, problem.bundle), None


class FirstRows(Resampler):
    """The draws that `Rows()` makes of `count` rows, where more follow them that have no weight."""

    count: Int[ArrayLike, ""]
    many: bool = eqx.field(static=True)

    @staticmethod
    def of(count: int) -> "FirstRows":
        _check_units(count, "rows")
        return FirstRows(np.int32(count), count >= _MANY)

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        slots = len(problem.features)
        if self.many:
            return draws.poisson_counts(key, slots), None
        return draws.multinomial_counts(key, slots, slots, self.count), None


class Blocks(Resampler):
    """The bootstrap over blocks of `length` consecutive rows, for errors that are correlated.

    `size` and `replace` are as in `Rows`, and count blocks.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> counts, _ = js.Blocks(10, size=3).draw(key, problem)
        >>> int(counts.sum())
        30
    """

    length: int = eqx.field(static=True)
    size: int | None = eqx.field(static=True, default=None)
    replace: bool = eqx.field(static=True, default=True)

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        if self.length < 1:
            raise ValueError(f"A block's length must be 1 or more, not {self.length}.")
        rows, length = len(problem.features), self.length * problem.bundle
        counts = _counts(key, -(-rows // length), self.size, self.replace, "blocks")
        return jnp.repeat(counts, length)[:rows], None


class Runs(Resampler):
    """The bootstrap over whole runs. `size` and `replace` are as in `Rows`, and count runs.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem = js.ode([np.exp(-t), 2 * np.exp(-t)], t)
        >>> counts, _ = js.Runs(size=1).draw(jax.random.key(0), problem)
        >>> sorted(counts.reshape(2, 100).sum(axis=1).astype(int).tolist())
        [0, 100]
    """

    size: int | None = eqx.field(static=True, default=None)
    replace: bool = eqx.field(static=True, default=True)

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array, None]:
        return _counts(key, problem.runs, self.size, self.replace, "runs")[problem.groups], None


class DropTerms(Resampler):
    """A library ensemble: each member loses `count` terms, the same in every equation.

    Terms that are kept or fixed are never dropped.

    Args:
        count: How many terms to drop.
        rows: A resampler for the rows as well, such as `Rows()`.

    Examples:
        >>> t = np.linspace(0, 2, 100)
        >>> problem, key = js.ode(np.exp(-t), t), jax.random.key(0)
        >>> _, offered = js.DropTerms(1).draw(key, problem)
        >>> int(offered.sum())  # of 1, x0 and x0^2
        2
    """

    count: int = eqx.field(static=True, default=1)
    rows: Resampler | None = None

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array | None, Array]:
        system = problem.system
        free = np.flatnonzero(~system.prior.never_dropped(system.shape).any(axis=0))
        if not 0 < self.count <= min(len(free), len(system.terms) - 1):
            raise ValueError(f"Cannot drop {self.count} of the {len(free)} terms that may go.")
        dropped = draws.smallest(draws.words(key, len(free), stream=1), self.count)
        weights = None if self.rows is None else self.rows.draw(key, problem)[0]
        return weights, jnp.ones(len(system.terms), bool).at[free].set(~dropped)


class _Named(Resampler):
    resampler: Resampler
    system: System = eqx.field(static=True)

    def draw(self, key: PRNGKeyArray, problem: Problem) -> tuple[Array | None, Array | None]:
        return self.resampler.draw(key, problem.replace(system=self.system))


def with_names(resampler: Resampler, problem: Problem) -> Resampler:
    """For use in a kernel, where a resampler of the user's own must still see the names."""
    parts = resampler, isinstance(resampler, DropTerms) and resampler.rows
    ours = all(type(part).__module__.startswith("jsindy.") for part in parts if part)
    return resampler if ours else _Named(resampler, problem.system)

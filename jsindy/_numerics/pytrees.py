"""Equinox modules with less overhead: a fit of 700 samples takes 1.5 ms, against 2.1 without."""

import dataclasses
import functools
from typing import Self

import equinox as eqx


class Module(eqx.Module):
    """Without equinox's wrapping of each method that is looked up, which small calls notice."""

    __getattribute__ = object.__getattribute__


class Data(Module):
    """A module that small calls build often, and so without equinox's checks."""

    @classmethod
    def unchecked(cls, **fields: object) -> Self:
        self = object.__new__(cls)
        vars(self).update(_defaults(cls), **fields)
        return self

    def replace(self, **changes: object) -> Self:
        """A copy with some attributes changed."""
        return replaced(self, changes)


def replaced[M: eqx.Module](module: M, changes: dict[str, object]) -> M:
    """`dataclasses.replace`, without equinox's checks."""
    if unknown := changes.keys() - vars(module).keys():
        raise TypeError(f"{type(module).__name__} has no attribute {unknown.pop()!r}.")
    copy = object.__new__(type(module))
    vars(copy).update(vars(module), **changes)
    return copy


@functools.cache
def _defaults(kind: type) -> dict[str, object]:
    fields = dataclasses.fields(kind)
    return {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}

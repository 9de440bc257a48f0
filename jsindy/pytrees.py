"""Equinox modules with less overhead."""

import dataclasses
import functools
from typing import Any, Self

import equinox as eqx


class Module(eqx.Module):
    """Without equinox's wrapping of each method that is looked up, which small calls notice."""

    __getattribute__ = object.__getattribute__


class Data(Module):
    """A module that small calls build so often that equinox's checks would take a tenth of them."""

    @classmethod
    def unchecked(cls, **fields: Any) -> Self:
        self = object.__new__(cls)
        vars(self).update(_defaults(cls), **fields)
        return self

    def replace(self, **changes: Any) -> Self:
        """A copy with some attributes changed."""
        if unknown := changes.keys() - vars(self).keys():
            raise TypeError(f"{type(self).__name__} has no attribute {unknown.pop()!r}.")
        return self.unchecked(**vars(self) | changes)


@functools.cache
def _defaults(kind: type) -> dict[str, Any]:
    fields = dataclasses.fields(kind)
    return {f.name: f.default for f in fields if f.default is not dataclasses.MISSING}

"""The saved format: objects as a JSON description that points to their arrays, and back."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import equinox as eqx
import jax
import numpy as np
from jaxtyping import PyTree

from jsindy.core import Model, Prior, System, Verdict
from jsindy.discovery.report import FieldReport, Report
from jsindy.fitting.assimilation import Assimilation
from jsindy.library import Term, Terms
from jsindy.library.expressions import Expression
from jsindy.library.terms import BuiltIn, Custom, Partial, Rate
from jsindy.neural import Field, History, Surrogate
from jsindy.neural.network import Network
from jsindy.rom import Basis, ReducedModel

FORMAT = 3
# These classes' names and fields are the format. To change one, raise FORMAT and migrate in `load`.
# Format 1 lacks the reports' `verdict` and a basis's `names`, which then default to None.
# Formats 1 and 2 lack constants, held inputs and the time, whose fields default to none of them.
_MODELS = Model, System, Prior, Terms, Term, BuiltIn, Expression, ReducedModel, Basis
_REPORTS = Report, Assimilation, Verdict, FieldReport, Surrogate, History, Field, Network
_TYPES = {kind.__name__: kind for kind in (*_MODELS, *_REPORTS)}


def encode(value: Any, arrays: dict[str, np.ndarray]) -> object:
    """What JSON can hold of it. Its arrays are added to `arrays`."""
    if isinstance(value, jax.Array | np.ndarray | np.generic) and not isinstance(value, str):
        arrays[name := str(len(arrays))] = np.asarray(value)
        return {"type": "array", "name": name}
    if isinstance(value, Partial):
        return {"type": "Partial", "name": str(value), "field": value.field, "orders": value.orders}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, complex):
        return {"type": "complex", "parts": [value.real, value.imag]}
    if type(value) in (list, tuple):
        return {"type": type(value).__name__, "items": [encode(item, arrays) for item in value]}
    if type(value) is dict:
        return {"type": "dict", "items": encode(list(value.items()), arrays)}
    if isinstance(value, Custom) and isinstance(rate := value.function, Rate):
        return {"type": "Rate", "form": rate.label, "of": rate.state, "constants": rate.constants}
    if isinstance(value, Custom):
        return {"type": "Custom", "label": value.label, "arguments": value.arguments}
    if type(value) in _TYPES.values():
        fields = {f.name: encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)}
        return {"type": type(value).__name__, "fields": fields}
    leaves = jax.tree.leaves(eqx.filter(value, eqx.is_array))
    return {"type": "own network", "leaves": encode(leaves, arrays)}


def decoder(
    arrays: Mapping[str, np.ndarray],
    term: Callable[[str], Callable[..., Any]],
    network: PyTree,
) -> Callable[[object], Any]:
    """The inverse of `encode`. `term` gives the function of a custom term, from its name."""

    def decode(node: object) -> Any:
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "array":
                # With float64 off, JAX would round it, so it stays a NumPy array.
                array = arrays[node["name"]]
                exact = jax.dtypes.canonicalize_dtype(array.dtype) == array.dtype
                return jax.device_put(array) if exact else array
            case "Partial":
                return Partial(node["name"], node["field"], node["orders"])
            case "complex":
                return complex(*node["parts"])
            case "list":
                return list(map(decode, node["items"]))
            case "tuple":
                return tuple(map(decode, node["items"]))
            case "dict":
                return dict(decode(node["items"]))
            case "Rate":
                rate = Rate(term(node["form"]), node["form"], node["of"], tuple(node["constants"]))
                return Custom(rate.name, rate)
            case "Custom":
                return Custom(node["label"], term(node["label"]), tuple(node["arguments"]))
            case "own network":
                return _refill(network, decode(node["leaves"]))
            case kind:
                return _TYPES[kind](**{name: decode(x) for name, x in node["fields"].items()})

    return decode


def _refill(network: PyTree, leaves: list[np.ndarray]) -> PyTree:
    slots, rest = eqx.partition(network, eqx.is_array)
    shapes = [leaf.shape for leaf in leaves]
    if network is None or [leaf.shape for leaf in jax.tree.leaves(slots)] != shapes:
        raise ValueError(
            f"This model has a network of your own. Give `network=`, with arrays of "
            f"shapes {shapes}."
        )
    return eqx.combine(jax.tree.unflatten(jax.tree.structure(slots), leaves), rest)

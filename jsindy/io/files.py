"""One file for a model: a NumPy archive of its arrays, with a JSON description. Never a pickle."""

import contextlib
import dataclasses
import json
import os
import secrets
import stat
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import equinox as eqx
import jax
import numpy as np

from jsindy.core.model import Model
from jsindy.core.system import Prior, System
from jsindy.core.verdict import Verdict
from jsindy.discovery.report import FieldReport, Report
from jsindy.library.terms import BuiltIn, Custom, Partial, Term, Terms
from jsindy.neural import Field, History, Surrogate
from jsindy.neural.network import Network
from jsindy.rom import Basis, ReducedModel

FORMAT = 2
# These classes' names and fields are the format. To change one, raise FORMAT and migrate in `load`.
# Format 1 lacks the reports' `verdict` and a basis's `names`, which then default to None.
_TYPES = {
    kind.__name__: kind
    for kind in (
        Model,
        System,
        Prior,
        Terms,
        Term,
        BuiltIn,
        Report,
        Verdict,
        FieldReport,
        Surrogate,
        History,
        Field,
        Network,
        ReducedModel,
        Basis,
    )
}


def _encode(value: Any, arrays: dict[str, np.ndarray]) -> Any:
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
        return {"type": type(value).__name__, "items": [_encode(item, arrays) for item in value]}
    if isinstance(value, Custom):
        return {"type": "Custom", "label": value.label, "arguments": value.arguments}
    if type(value) in _TYPES.values():
        fields = {
            f.name: _encode(getattr(value, f.name), arrays) for f in dataclasses.fields(value)
        }
        return {"type": type(value).__name__, "fields": fields}
    return {
        "type": "own network",
        "leaves": _encode(jax.tree.leaves(eqx.filter(value, eqx.is_array)), arrays),
    }


def save(path: str | os.PathLike[str], model: Model | ReducedModel | Basis | Field) -> None:
    """Write a model, an ensemble, a reduced model, a basis or a neural field, whole or not at all.

    Custom terms are saved by name, and a network of your own as its arrays. A link is followed,
    and a file that is replaced passes on its permissions.
    """
    if not isinstance(model, Model | ReducedModel | Basis | Field):
        raise TypeError(f"save takes the path and then a model, not a {type(model).__name__}.")
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": FORMAT, "content": _encode(model, arrays)})
    target = Path(os.path.realpath(path))
    old = target.stat() if os.path.lexists(target) else None
    if old and not stat.S_ISREG(old.st_mode):
        raise ValueError(f"{path} is a folder or a device, which save will not replace.")
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    mode = 0o600 if old else 0o666  # The draft of a private file is never open to others.
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            np.savez(file, jsindy=np.frombuffer(description.encode(), np.uint8), **arrays)
            file.flush()
            os.fsync(file.fileno())
        if old:
            new = draft.stat()
            if (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid):
                with contextlib.suppress(PermissionError):  # Only root may give a file away.
                    os.chown(draft, -1, old.st_gid)
                    os.chown(draft, old.st_uid, -1)
            draft.chmod(stat.S_IMODE(old.st_mode))
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(
    path: str | os.PathLike[str],
    terms: Mapping[str, Callable[..., Any]] | None = None,
    *,
    network: Any = None,
) -> Any:
    """Read what `save` wrote. It never runs code from the file.

    Args:
        path: The file.
        terms: The custom terms again, by name, as they were given to the library.
        network: If the model was trained with a network of your own, one of the same shape.
    """
    arrays = _read_archive(path)
    description = json.loads(arrays["jsindy"].tobytes())
    if description["format"] > FORMAT:
        raise ValueError(
            f"{path} is from a newer version of jsindy: its format is {description['format']}, and "
            f"this one reads up to {FORMAT}. Upgrade jsindy."
        )
    terms, missing = terms or {}, set()

    def decode(node: Any) -> Any:
        if not isinstance(node, dict):
            return node
        match node["type"]:
            case "array":
                # With float64 off, JAX would round it, so it stays a NumPy array.
                array = arrays[node["name"]]
                return (
                    jax.device_put(array)
                    if jax.dtypes.canonicalize_dtype(array.dtype) == array.dtype
                    else array
                )
            case "Partial":
                return Partial(node["name"], node["field"], node["orders"])
            case "complex":
                return complex(*node["parts"])
            case "list":
                return list(map(decode, node["items"]))
            case "tuple":
                return tuple(map(decode, node["items"]))
            case "Custom":
                missing.update({node["label"]} - set(terms))
                return Custom(
                    node["label"], terms.get(node["label"], abs), tuple(node["arguments"])
                )
            case "own network":
                return _refill(network, decode(node["leaves"]))
            case kind:
                return _TYPES[kind](
                    **{name: decode(field) for name, field in node["fields"].items()}
                )

    content = decode(description["content"])
    if missing:
        raise ValueError(
            f"{path} has the custom terms {sorted(missing)}. Give them again, as "
            "terms={name: function}."
        )
    return content


def _read_archive(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    with open(path, "rb") as file:
        if not b"PK".startswith(file.read(2)):
            raise ValueError(f"{path} is not a jsindy file.")
        try:
            with zipfile.ZipFile(file) as archive:
                arrays = {
                    Path(name).stem: np.lib.format.read_array(archive.open(name))
                    for name in archive.namelist()
                }
        except (zipfile.BadZipFile, EOFError, ValueError) as error:
            raise ValueError(
                f"{path} is cut short or damaged ({error}). Save or copy it again."
            ) from error
    if "jsindy" not in arrays:
        raise ValueError(f"{path} is not a jsindy file.")
    return arrays


def _refill(network: Any, leaves: list[Any]) -> Any:
    slots, rest = eqx.partition(network, eqx.is_array)
    shapes = [leaf.shape for leaf in leaves]
    if network is None or [leaf.shape for leaf in jax.tree.leaves(slots)] != shapes:
        raise ValueError(
            f"This model has a network of your own. Give `network=`, with arrays of "
            f"shapes {shapes}."
        )
    return eqx.combine(jax.tree.unflatten(jax.tree.structure(slots), leaves), rest)

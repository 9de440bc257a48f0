"""One file for a model: a NumPy archive of its arrays, with a JSON description. Never a pickle."""

import collections
import contextlib
import json
import os
import secrets
import stat
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Array, ArrayLike

from jsindy.core import Model
from jsindy.io.encoding import FORMAT, decoder, encode
from jsindy.library.terms import Form
from jsindy.neural import Field
from jsindy.rom import Basis, ReducedModel


def save(path: str | os.PathLike[str], model: Model | ReducedModel | Basis | Field) -> None:
    """Write a model, an ensemble, a reduced model, a basis or a neural field, whole or not at all.

    Custom terms are saved by name, and a network of your own as its arrays. A link is followed,
    and a file that is replaced passes on its permissions.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.save("decay.npz", model)
        >>> print(js.load("decay.npz"))
        x' = -1.000 x
    """
    if not isinstance(model, Model | ReducedModel | Basis | Field):
        raise TypeError(f"save takes the path and then a model, not a {type(model).__name__}.")
    arrays: dict[str, Any] = {}
    description = json.dumps({"format": FORMAT, "content": encode(model, arrays)})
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


# A plain union would fail the type check of every `js.simulate(js.load(path), ...)`.
def load[Saved: Model | ReducedModel | Basis | Field = Model](
    path: str | os.PathLike[str],
    terms: Mapping[str, Callable[..., ArrayLike] | Form] | None = None,
    *,
    network: Callable[[Array], Array] | None = None,
) -> Saved:
    """Read what `save` wrote. It never runs code from the file.

    Args:
        path: The file.
        terms: The custom terms again, by name, as they were given to the library. A known form is
            needed, under its function's name, only if a rate prints as a call of it.
        network: If the model was trained with a network of your own, one of the same shape.

    Returns:
        The `Model`, `ReducedModel`, `Basis` or `Field` that was saved. A type checker takes it for
        a `Model`, unless the variable says otherwise: `basis: js.rom.Basis = js.load(path)`.

    Examples:
        >>> model = js.Model.from_equations({"x": {"x": -1}}, js.library.polynomial(2))
        >>> js.save("decay.npz", model)
        >>> print(js.load("decay.npz"))
        x' = -1.000 x
    """
    arrays = _read_archive(path)
    description = json.loads(arrays["jsindy"].tobytes())
    if description["format"] > FORMAT:
        raise ValueError(
            f"{path} is from a newer version of jsindy: its format is {description['format']}, and "
            f"this one reads up to {FORMAT}. Upgrade jsindy."
        )
    # A term that is not given stands in as `abs`, so that the message can name them all.
    given = terms or {}
    functions = collections.defaultdict(lambda: abs, given)
    content = decoder(arrays, functions.__getitem__, network)(description["content"])
    if missing := sorted(functions.keys() - given.keys()):
        raise ValueError(
            f"{path} has the custom terms {missing}. Give them again, as terms={{name: function}}."
        )
    return content


def _read_archive(path: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    with open(path, "rb") as file:
        if not b"PK".startswith(file.read(2)):
            raise ValueError(f"{path} is not a jsindy file.")
        try:
            with zipfile.ZipFile(file) as archive:
                read = np.lib.format.read_array
                arrays = {Path(name).stem: read(archive.open(name)) for name in archive.namelist()}
        except (zipfile.BadZipFile, EOFError, ValueError) as error:
            message = f"{path} is cut short or damaged ({error}). Save or copy it again."
            raise ValueError(message) from error
    if "jsindy" not in arrays:
        raise ValueError(f"{path} is not a jsindy file.")
    return arrays

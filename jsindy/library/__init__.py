"""Libraries of candidate terms."""

from jsindy.library.base import Library, LibraryLike, as_library, custom
from jsindy.library.families import chebyshev, each, fourier, identity, polynomial
from jsindy.library.partials import pde
from jsindy.library.terms import Term, Terms

__all__ = [
    "Library",
    "LibraryLike",
    "Term",
    "Terms",
    "as_library",
    "chebyshev",
    "custom",
    "each",
    "fourier",
    "identity",
    "pde",
    "polynomial",
]

"""Sizes past which a call is refused before anything large is allocated."""

import math

MAX_TERMS = 20_000
MAX_NUMBERS = 2**31
# For a fit along the trajectory: its search is cubic in the first, and its memory is the second.
MAX_UNKNOWNS, MAX_SLOPES = 600, 2**27


def check_terms(count: int) -> None:
    if count > MAX_TERMS:
        raise ValueError(
            f"This library has {count:,} terms, and the limit is {MAX_TERMS:,}. "
            "Lower its degree, or limit it to some variables with `.on(...)`."
        )


def check_numbers(what: str, remedy: str, *shape: int) -> None:
    if math.prod(shape) > MAX_NUMBERS:
        size = " × ".join(f"{length:,}" for length in shape)
        raise ValueError(f"{what} would be {size} numbers, over the limit of 2³¹. {remedy}")

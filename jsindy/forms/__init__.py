"""Formulations: each turns data into the rows of a `Problem`."""

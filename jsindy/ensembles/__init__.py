"""Ensembles, and what is done with them."""

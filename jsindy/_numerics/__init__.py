"""Numerical plumbing that knows nothing of equations: factors, draws, batching and padding."""

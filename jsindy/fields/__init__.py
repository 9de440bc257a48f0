"""PDEs on a grid: strong and weak rows, and simulation."""

"""What every step shares: a system, a problem, its small factor, a model and its status."""

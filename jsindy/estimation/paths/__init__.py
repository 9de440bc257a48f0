"""The estimator for trajectories: the path, the constants and both noises, by their evidence."""

"""What is done with an ensemble: pruning, forecasts and stability."""

"""Try a model on its record, for a `Verdict`: by runs, on a grid, or row by row."""

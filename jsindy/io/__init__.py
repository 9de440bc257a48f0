"""Models on their way out: as text, LaTeX, SymPy, frames, functions and files."""

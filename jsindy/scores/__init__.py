"""How good a model is, or each of many. Errors are relative, and infinite for a failed member."""

from jsindy.scores.rows import derivative_error, out_of_bag_error
from jsindy.scores.runs import run_error
from jsindy.scores.truth import coefficient_error, right_terms

__all__ = ["coefficient_error", "derivative_error", "out_of_bag_error", "right_terms", "run_error"]

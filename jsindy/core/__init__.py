"""What every step shares: a system, a problem, its small factor, a model and its status."""

from jsindy.core.constraints import constrain
from jsindy.core.factor import Reduced, reduce
from jsindy.core.fits import Fits, central_interval, centre_of, counted, deviations, shares
from jsindy.core.kernels import kernel
from jsindy.core.latex import aligned
from jsindy.core.model import Model
from jsindy.core.problem import BY_ROW, Pricing, Problem, Streamed, lay_out
from jsindy.core.status import Status, flag, usable
from jsindy.core.system import Prior, System, dense, primed
from jsindy.core.text import columns, constant_lines, equation_lines, linear_combination, number
from jsindy.core.verdict import HORIZON, LEAST_SAMPLES, QUIET, SLIGHT, SWAMPED, Verdict, restarts
from jsindy.core.written import form_states, written_model

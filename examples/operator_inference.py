# %% [markdown]
# # Least squares and operator inference
# A reduced model of a heated rod, u_t = 0.1 u_ss − u² + heater × f(t), trained on the first half
# of its run. Reduced models are ill-conditioned, so this turns on float64.

# %%
import importlib.util

import jax
import numpy as np
from scipy.integrate import solve_ivp

import jsindy as js

jax.config.update("jax_enable_x64", True)
s, t = np.linspace(0, 1, 102)[1:-1], np.linspace(0, 8, 801)


def force(time: np.ndarray) -> np.ndarray:
    return 1 + np.sin(5 * time) * np.cos(1.3 * time)


def rod(time: float, u: np.ndarray) -> np.ndarray:
    curvature = np.diff(u, 2, prepend=0, append=0) / s[0] ** 2
    return 0.1 * curvature - u**2 + 5 * np.exp(-100 * (s - 0.25) ** 2) * force(time)


x = solve_ivp(rod, (0, 8), s * np.sin(np.pi * s), "LSODA", t, rtol=1e-8, atol=1e-10).y.T
past = slice(400)
basis = js.rom.pod(x[past], energy=0.999999)
js.plot.field(x, {"t": t, "s": s})

# %% [markdown]
# Any solver works on the plain matrices, and reports its conditioning.

# %%
problem = js.rom.problem(x[past], t[past], basis, "AHB", u=force(t[past]))
for solver in [js.LeastSquares(), js.Tikhonov(1e-2), js.TSVD(-2)]:
    result = js.lstsq(problem.features, problem.targets, solver)
    print(f"{type(solver).__name__:13} residual {result.residuals.sum():.2e}")
print(f"Condition number {result.condition:.1e}, truncated {result.truncated_condition:.1e}")

# %% [markdown]
# The search simulates every candidate regulariser at once, and discards the unstable.

# %%
found = js.rom.search(x[past], t[past], basis, "AHB", np.geomspace(1e-5, 10, 25), u=force(t[past]))
prediction = found.model.simulate(x[0], t, u=force(t)).states
print({letter: matrix.shape for letter, matrix in found.model.operators.items()})
print(
    f"jsindy: error {np.linalg.norm(prediction - x) / np.linalg.norm(x):.3%} at rank {basis.rank}"
)

# %% [markdown]
# The same model by opinf, if it is installed.

# %%
if importlib.util.find_spec("opinf"):
    import opinf

    peer = opinf.ROM(
        basis=opinf.basis.PODBasis(basis.rank),
        ddt_estimator=opinf.ddt.NonuniformFiniteDifferencer(t[past]),
        model=opinf.models.ContinuousModel("AHB", opinf.lstsq.L2Solver(float(found.gamma))),
    ).fit(x[past].T, inputs=force(t[past]))
    theirs = peer.predict(
        x[0], t, lambda time: np.interp(time, t, force(t)), rtol=1e-8, atol=1e-10
    ).T
    print(f"opinf:  error {np.linalg.norm(theirs - x) / np.linalg.norm(x):.3%}")

"""Run by test_scale: with three devices in one process, or as one of two processes."""

import sys

import jax
import numpy as np
from systems import noisy, oscillator

jax.config.update("jax_enable_x64", True)
if len(sys.argv) > 1:
    address, rank = sys.argv[1:]
    jax.distributed.initialize(
        address,
        2,
        int(rank),
        coordinator_bind_address=address,
        cluster_detection_method="deactivate",
    )
else:
    jax.config.update("jax_num_cpu_devices", 3)

import jsindy as js  # noqa: E402

x, t = oscillator()
problem = js.ode(noisy(x, 0.01), t)


def results(mesh):
    models = js.ensemble(problem, js.STLSQ(0.1), size=7, key=jax.random.key(0), mesh=mesh)
    path = js.sweep(problem, js.STLSQ, threshold=[0.01, 0.1, 0.3, 1.0], mesh=mesh)
    run = js.simulate(models, x[0], t[:50], mesh=mesh)
    return models.coefficients, js.aggregate(models).coefficients, path.coefficients, run.states


assert jax.device_count() > 1
for spread, alone in zip(
    results(jax.make_mesh((jax.device_count(),), ("a",))), results(None), strict=True
):
    np.testing.assert_allclose(spread, alone, atol=1e-10)

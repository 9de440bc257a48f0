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
from jsindy.fitting import streaming  # noqa: E402

x, t = oscillator()
problem = js.ode(noisy(x, 0.01), t)


def results(mesh):
    models = js.ensemble(problem, js.STLSQ(0.1), size=7, key=jax.random.key(0), mesh=mesh)
    path = js.sweep(problem, js.STLSQ, threshold=[0.01, 0.1, 0.3, 1.0], mesh=mesh)
    run = js.simulate(models, x[0], t[:50], mesh=mesh)
    streamed = js.stream_ode(noisy(x, 0.01), 0.01, piece=700, mesh=mesh)
    fits = models, js.aggregate(models), path, js.fit(streamed, js.STLSQ(0.1))
    return *(model.coefficients for model in fits), run.states


assert jax.device_count() > 1
for spread, alone in zip(
    results(jax.make_mesh((jax.device_count(),), ("a",))), results(None), strict=True
):
    np.testing.assert_allclose(spread, alone, atol=1e-10)

# Rows that are sharded already stay so: no device holds or receives the whole table.
mesh = jax.make_mesh((jax.device_count(),), ("rows",))
tables = [np.asarray(table)[:1800] for table in (problem.features, problem.targets)]
by_rows = jax.NamedSharding(mesh, jax.P("rows"))
sharded = js.Problem(*jax.device_put(tables, by_rows), problem.system)
np.testing.assert_allclose(
    js.fit(js.stream([sharded], mesh=mesh), js.LeastSquares()).coefficients,
    np.linalg.lstsq(*tables)[0].T,
    atol=1e-10,
)
program = (
    jax.jit(lambda rows: streaming._blocks(rows, 6, mesh))
    .lower(streaming._rows_of(sharded, mesh))
    .compile()
)
assert program.memory_analysis().temp_size_in_bytes < 4 * sum(t.nbytes for t in tables) / mesh.size
assert "[1800," not in program.as_text() and "[6,300," not in program.as_text()

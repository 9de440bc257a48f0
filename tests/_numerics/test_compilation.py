import jax
import pytest

from jsindy._numerics import compilation


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="the options are for a CPU")
def test_an_option_that_xla_has_dropped_does_not_take_the_others_with_it(monkeypatch):
    compile_ = jax.stages.Lowered.compile

    def without_emitters(self, options):
        renamed = {name.replace("emitters", "gone"): value for name, value in options.items()}
        return compile_(self, renamed)

    options = compilation._quick_compile.__wrapped__()
    assert jax.jit(lambda x: x + 1, compiler_options=options)(1) == 2
    monkeypatch.setattr(jax.stages.Lowered, "compile", without_emitters)
    assert compilation._quick_compile.__wrapped__() == {"xla_backend_optimization_level": 2}

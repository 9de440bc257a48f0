import io
import sys
import time

import jax
import pytest

from jsindy._numerics import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def slow_step(count):
    time.sleep(0.15)
    return count + 1


@pytest.mark.parametrize(
    ("stream", "patience", "shown"),
    [(Terminal, 0.1, True), (Terminal, 60, False), (io.StringIO, 0.1, False)],
)
def test_only_a_long_loop_in_a_terminal_shows_a_bar(stream, patience, shown, monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream())
    monkeypatch.setattr(progress, "_PATIENCE", patience)
    assert progress.iterate(slow_step, lambda count: count < 1, 0, "Working") == 1
    assert ("Working" in sys.stderr.getvalue()) == shown


def test_a_traced_loop_gives_the_same():
    doubled = jax.jit(lambda x: progress.iterate(lambda x: 2 * x, lambda x: x < 100, x, "Working"))
    assert doubled(3) == 192

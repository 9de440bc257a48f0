"""PINA's SINDy tutorial task, beside PINA. Needs `pip install pina-mathlab "torch<2.10"`."""

import functools
import logging
import math
import time
import warnings

import jax
import numpy as np
import optax
import pina
import torch
from lightning.pytorch.callbacks import LambdaCallback
from pina.model import SINDy
from pina.optim import TorchOptimizer
from pina.problem.zoo import SupervisedProblem
from pina.solver import SupervisedSingleModelSolver
from systems import LORENZ, lorenz, right_terms
from timing import compare, header, once, seconds, warm

import jsindy as js

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
PEER_EPOCHS = 5

starts = np.random.default_rng(0).uniform(-15, 15, (200, 3))
runs = [lorenz(1000, 0.001, tuple(start))[0] for start in starts]
terms = js.library.polynomial(2).bind("xyz").members
library = {term.name: lambda s, f=term.factors: math.prod(s[v] for v in f) for term in terms}
optimiser = optax.adam(1e-3)


def ours() -> js.Model:
    problem = js.ode(runs, 0.001, library, names=list("xyz"))
    return js.train(
        problem, optimiser, key=jax.random.key(0), epochs=150, batch_size=512, threshold=0.1
    ).model


def theirs() -> float:
    """150 times the median epoch, so that the trainer's start does not count."""
    x = torch.tensor(np.concatenate(runs), dtype=torch.float32)
    rates = torch.tensor(
        np.concatenate([np.gradient(run, 0.001, axis=0) for run in runs]), dtype=torch.float32
    )

    def monomial(s: torch.Tensor, columns: list[int]) -> torch.Tensor:
        factors = [s[..., i : i + 1] for i in columns] or [torch.ones_like(s[..., :1])]
        return functools.reduce(torch.mul, factors)

    columns = [["xyz".index(name) for name in term.factors] for term in terms]
    model = SINDy([functools.partial(monomial, columns=c) for c in columns], 3)
    adam = TorchOptimizer(torch.optim.Adam, lr=1e-3, weight_decay=1e-3)
    solver = SupervisedSingleModelSolver(
        SupervisedProblem(x, rates), model, optimizer=adam, use_lt=False
    )
    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_model_summary", "enable_progress_bar"], False
    )
    ticks = []
    clock = LambdaCallback(on_train_epoch_start=lambda *_: ticks.append(time.perf_counter()))
    trainer = pina.Trainer(
        solver,
        512,
        train_size=0.9,
        val_size=0.1,
        max_epochs=PEER_EPOCHS + 1,
        callbacks=[clock],
        accelerator="cpu",
        **quiet,
    )
    trainer.train()
    return 150 * float(np.median(np.diff(ticks)))


if __name__ == "__main__":
    header("Work", "jsindy", "PINA", "Ratio", "First call")
    first = once(ours)
    compare(f"150 epochs (PINA from {PEER_EPOCHS})", warm(ours, 3), theirs(), seconds(first))
    found = np.asarray(ours().coefficients)
    worst = np.abs(found[LORENZ != 0] / LORENZ[LORENZ != 0] - 1).max()
    print(f"\nRight terms: {right_terms(found, LORENZ)}. The worst coefficient is {worst:.3%} off.")

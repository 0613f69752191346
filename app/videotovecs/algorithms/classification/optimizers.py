"""Gradient-based optimizers. Arrays that autograd traces are typed as Any."""

from collections.abc import Callable
from typing import Any

import numpy as np
from autograd import grad, value_and_grad
from autograd.misc import flatten
from autograd.misc.optimizers import adam
from numpy.typing import NDArray
from scipy.optimize import minimize

from videotovecs.algorithms.classification.dataset import RANDOM_SEED, ModelParameters
from videotovecs.algorithms.types import IndexArray

ADAM_BATCH_SIZE = 64
"""In videos."""
_LBFGS_TOLERANCE = 1e-5
"""The relative decrease of the loss that counts as convergence. The loss is only float32."""
_LBFGS_HISTORY_SIZE = 5
"""The correction pairs that are kept. Each takes twice the memory of the parameters."""


def minimize_with_lbfgs(
    compute_loss: Callable[[Any], Any],
    initial_parameters: ModelParameters,
    max_iterations: int = 60,
) -> ModelParameters:
    """Minimize the full-batch loss `compute_loss(parameters)`."""
    initial_vector, unflatten = flatten(initial_parameters)
    compute_loss_and_gradient = value_and_grad(lambda vector: compute_loss(unflatten(vector)))

    def evaluate_objective(vector: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        loss, gradient = compute_loss_and_gradient(vector.astype(np.float32))
        return float(loss), gradient.astype(np.float64)

    options = {"maxiter": max_iterations, "ftol": _LBFGS_TOLERANCE, "maxcor": _LBFGS_HISTORY_SIZE}
    result = minimize(
        evaluate_objective, initial_vector, jac=True, method="L-BFGS-B", options=options
    )
    return dict(unflatten(result.x.astype(np.float32)))


def minimize_with_adam(
    compute_loss: Callable[[Any, IndexArray], Any],
    initial_parameters: ModelParameters,
    row_count: int,
    step_count: int,
    learning_rate: float,
) -> ModelParameters:
    """Minimize `compute_loss(parameters, rows)` on random mini-batches of `row_count` rows."""
    rng = np.random.default_rng(RANDOM_SEED)
    initial_vector, unflatten = flatten(initial_parameters)
    compute_gradient = grad(lambda vector, rows: compute_loss(unflatten(vector), rows))

    def compute_batch_gradient(vector: NDArray[np.float64], _step: int) -> Any:
        rows = rng.permutation(row_count)[:ADAM_BATCH_SIZE]
        return compute_gradient(vector.astype(np.float32), rows)

    solution = adam(
        compute_batch_gradient, initial_vector, num_iters=step_count, step_size=learning_rate
    )
    return dict(unflatten(solution.astype(np.float32)))

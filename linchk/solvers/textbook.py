"""The textbook's ways to solve a linear problem, in plain float64. Each is held against the automatic solution."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linchk.errors import FitError
from linchk.solvers import Array
from linchk.solvers.linear import Solution, System, factor, solve_linear
from linchk.solvers.triangular import lengths

AGREEMENT = 1e-6
MOST_STEPS = 200_000


def _normal_equations(system: System) -> Array:
    gram = system.reduce(lambda columns: columns @ columns.T, lambda a, b: a + b)
    return np.asarray(np.linalg.solve(gram[:-1, :-1], gram[:-1, -1]))


def _qr(system: System) -> Array:
    upper = factor(system)[: system.width - 1]
    return np.asarray(np.linalg.solve(upper[:, :-1], upper[:, -1]))


def _svd(system: System) -> Array:
    upper = factor(system)
    return np.asarray(np.linalg.pinv(upper[:, :-1], rcond=1e-14) @ upper[:, -1])


def _gradient_descent(system: System) -> Array:
    """Full-batch steps from zero on columns of unit length, at the rate 1/L that always descends."""
    upper = factor(system)
    scale = lengths(upper[:, :-1])
    matrix = upper[:, :-1] / scale
    gram, target = matrix.T @ matrix, matrix.T @ upper[:, -1]
    rate, values = 1 / np.linalg.eigvalsh(gram)[-1], np.zeros(len(scale))
    for _ in range(MOST_STEPS // max(1, len(scale) // 100) ** 2):
        gradient = gram @ values - target
        if gradient @ gradient <= 1e-28 * (target @ target):
            break
        values -= rate * gradient
    return values / scale


SOLVERS: dict[str, tuple[str, Callable[[System], Array]]] = {
    "normal": ("the normal equations", _normal_equations),
    "qr": ("QR", _qr),
    "svd": ("the SVD", _svd),
    "gradient-descent": ("gradient descent", _gradient_descent),
}


def solve_by(name: str, system: System) -> Solution:
    title, solve = SOLVERS[name]
    reference = solve_linear(system)
    try:
        values = solve(system)
    except np.linalg.LinAlgError:
        values = np.full_like(reference.values, np.nan)
    scale = lengths(factor(system))
    floor = 1e-6 * scale[-1] / scale[:-1]
    if not (np.abs(values - reference.values) <= AGREEMENT * np.maximum(np.abs(reference.values), floor)).all():
        cause = "dependent" if reference.null.size else "too nearly dependent"
        raise FitError(
            f"With {title}, the estimates do not reach six digits: the columns are {cause}.",
            "Leave the solver on auto.",
        )
    return replace(reference, values=values, method=title)

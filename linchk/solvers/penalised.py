"""Ridge and lasso from a triangular factor: RSS + λ|w|² and RSS + λ|w|₁, with some columns left unpenalised."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from linchk.errors import FitError
from linchk.solvers import Array
from linchk.solvers.triangular import lengths

Kind = Literal["ridge", "lasso"]
GRID_SIZE = 60


class Penalised:
    def __init__(self, kind: Kind, upper: Array, free: NDArray[np.bool_], scale: Array) -> None:
        """`upper` factors [X, y]. The penalty falls on `scale` times each coefficient that is not `free`."""
        self._kind, self._free, self._scale = kind, free, scale[~free]
        unpenalised, rest = (
            upper[:, :-1][:, free],
            np.column_stack([upper[:, :-1][:, ~free] / self._scale, upper[:, -1]]),
        )
        self._regressed = np.linalg.lstsq(unpenalised, rest, rcond=None)[0]
        projected = rest - unpenalised @ self._regressed
        projected[:, lengths(projected) < 1e-13 * lengths(rest)] = 0
        self._x, self._y = projected[:, :-1], projected[:, -1]
        if kind == "ridge":
            self._left, self._singular, self._right = np.linalg.svd(self._x, full_matrices=False)

    def grid(self) -> Array:
        """Strengths from one that flattens the fit to one that hardly touches it."""
        if self._kind == "lasso":
            top = 2 * np.abs(self._x.T @ self._y).max(initial=0) or 1.0
            norms = lengths(self._x)
            return np.geomspace(top, top * 1e-4 * norms.min(initial=1e300) / norms.max(initial=1), GRID_SIZE)
        squares = self._singular[self._singular > 1e-8 * self._singular.max(initial=0)] ** 2
        return np.geomspace(1e3 * squares[0], 1e-3 * squares[-1], GRID_SIZE) if squares.size else np.ones(1)

    def solve(self, strength: float) -> tuple[Array, float]:
        """The coefficients and their effective number."""
        if self._kind == "ridge":
            shrink = self._singular / (self._singular**2 + strength)
            shrunk, freedom = self._right.T @ (shrink * (self._left.T @ self._y)), float(shrink @ self._singular)
        else:
            shrunk = _lasso(self._x, self._y, strength / 2)
            freedom = float(np.count_nonzero(shrunk))
        values = np.empty(len(self._free))
        values[~self._free] = shrunk / self._scale
        values[self._free] = self._regressed @ np.append(-shrunk, 1)
        return values, freedom + self._free.sum()


def _lasso(x: Array, y: Array, threshold: float) -> Array:
    """The lasso's residual is the nearest point to y with |X'r| <= threshold.

    That is a least-distance problem, which Lawson and Hanson reduce to non-negative least squares. Its multipliers are
    the coefficients, so the zeros are exact, and more columns than rows need no special care.
    """
    from scipy.optimize import nnls

    size, norms = np.linalg.norm(y), lengths(x)
    if not size or not x.shape[1]:
        return np.zeros(x.shape[1])
    unit = np.hstack([x / norms, -x / norms])
    margins = unit.T @ y / size - np.tile(threshold / size / norms, 2)
    try:
        multipliers = nnls(np.vstack([-unit, margins]), np.append(np.zeros(len(y)), 1), maxiter=100 * len(margins))[0]
    except RuntimeError:
        raise FitError("The lasso did not converge.", "Use a larger penalty, or standardize.") from None
    positive, negative = np.split(multipliers / (1 - margins @ multipliers), 2)
    return np.asarray((positive - negative) * size / norms)


def squared_error(uppers: Sequence[Array], values: Array) -> float:
    return float(sum(np.sum((upper @ np.append(values, -1)) ** 2) for upper in uppers))

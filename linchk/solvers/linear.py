"""Linear least squares on rows that arrive in blocks. Measured conditioning chooses the effort.

A big, well-conditioned problem takes one pass. A pilot solution from a sample is subtracted first, so the Gram matrix
only has to find a small correction, and its rounding errors shrink with that correction.

Any other problem gets a QR factorisation X = QR and then one pass in double-double, which forms Z = X R^-1 and the
residuals to 32 digits. Z is nearly orthonormal whatever X was, so its normal equations are safe.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from linchk.solvers import EPSILON, Array, doubled
from linchk.solvers.triangular import Rank, inverse_root, lengths, merge, rank_of, triangle

T = TypeVar("T")
SMALL_CELLS = 200_000
GRAM_CONDITION = 1e4
GRAM_ACCURACY = 1e-10


class System(Protocol):
    """The columns of X and then y, weighted, one to a row of each array. The arrays may be overwritten."""

    count: int
    width: int

    def sample(self) -> Array: ...

    def reduce(self, summarise: Callable[[Array], T], merge: Callable[[T, T], T]) -> T: ...

    def reduce_doubled(self, summarise: Callable[[doubled.Pair], T], merge: Callable[[T, T], T]) -> T: ...


@dataclass(frozen=True)
class Solution:
    values: Array
    rss: float
    root: Array | None
    """Times its transpose, the covariance for errors of unit variance. None where there is no classical one."""
    null: Array
    """Directions in which the values can move without changing the fit."""
    method: str
    freedom: float
    """The rank, or a penalised fit's effective number of parameters."""


class NotFinite(ArithmeticError):
    """Some entry is NaN or infinite."""


def factor(system: System) -> Array:
    upper = system.reduce(triangle, merge)
    if not np.isfinite(upper).all():
        raise NotFinite
    return upper


def solve_linear(system: System) -> Solution:
    if system.count * system.width > SMALL_CELLS and system.count > 10 * system.width and (quick := _by_gram(system)):
        return quick
    upper = factor(system)
    rank = rank_of(upper[:, :-1])
    solution = _refined(system, upper, rank)
    if not rank.null.size:
        return solution
    shortest = solution.values - rank.null @ np.linalg.lstsq(rank.null, solution.values, rcond=0)[0]
    return replace(
        solution, values=shortest, method=f"{solution.method}; of the equally good fits, the one of least norm"
    )


def _basic(upper: Array, rank: Rank) -> Array:
    values = np.zeros(upper.shape[1] - 1)
    scale = lengths(upper)[rank.kept]
    reduced = triangle(np.vstack([(upper[:, rank.kept] / scale).T, upper[:, -1]]))[: len(scale)]
    values[rank.kept] = np.linalg.solve(reduced[:, :-1], reduced[:, -1]) / scale
    return values


def _by_gram(system: System) -> Solution | None:
    sample = triangle(system.sample())
    if not np.isfinite(sample).all():
        raise NotFinite
    pilot = rank_of(sample[:, :-1], 1e-9)
    if pilot.condition > 3 * GRAM_CONDITION:
        return None
    values = _basic(sample, pilot)
    for _ in range(2):
        gram = system.reduce(lambda columns, start=values: _gram_of_residuals(columns, start), np.add)  # type: ignore[misc]
        scale = np.sqrt(gram.diagonal()[:-1])
        if not (np.isfinite(gram).all() and scale.min() > 1e-140):
            return None
        spectrum, axes = np.linalg.eigh(gram[:-1, :-1] / np.outer(scale, scale))
        if spectrum[0] * GRAM_CONDITION**2 < spectrum[-1]:
            return None
        inverse = (axes / spectrum) @ axes.T
        correction = inverse @ (gram[:-1, -1] / scale)
        values = values + correction / scale
        rss = max(0.0, gram[-1, -1] - correction @ (gram[:-1, -1] / scale))
        # Rounding in the Gram matrix, in the long sums against the residuals, and in the residuals themselves.
        slip = np.linalg.norm(correction) + 10 * np.sqrt(rss / system.count)
        error = np.linalg.norm(inverse, axis=1) * slip + np.sqrt(inverse.diagonal() / system.count) * np.linalg.norm(
            values * scale
        )
        if (EPSILON * error <= GRAM_ACCURACY * np.abs(values * scale)).all() and gram[-1, -1] < 1e4 * rss:
            root = axes / np.sqrt(spectrum) / scale[:, None]
            return Solution(values, rss, root, np.empty((len(values), 0)), "normal equations", len(values))
    return None


def _gram_of_residuals(columns: Array, start: Array) -> Array:
    columns[-1] -= start @ columns[:-1]
    return columns @ columns.T


def _refined(system: System, upper: Array, rank: Rank) -> Solution:
    start, root = _basic(upper, rank), inverse_root(upper[:, :-1], rank)
    # Powers of two bring the columns to one size without rounding.
    scale = np.ldexp(1.0, np.frexp(lengths(upper))[1])[:, None]
    change = np.block([[root, -start[:, None]], [np.zeros(root.shape[1]), 1.0]]) * scale
    change[:, -1] /= scale[-1]

    def summarise(columns: doubled.Pair) -> tuple[Array, doubled.Pair]:
        high, low = doubled.matmul((change.T, 0.0), (columns[0] / scale, columns[1] / scale))
        return high @ high.T, doubled.matmul((high, low), (high[-1:].T, low[-1:].T))

    gram, products = system.reduce_doubled(summarise, lambda a, b: (a[0] + b[0], doubled.add(a[1], b[1])))
    if not np.isfinite(gram).all():
        raise NotFinite
    against = products[0][:-1, 0]
    whitening = np.linalg.inv(np.linalg.cholesky(gram[:-1, :-1])).T
    correction = whitening @ (whitening.T @ against)
    rss = max(0.0, gram[-1, -1] - correction @ against) * scale[-1, 0] ** 2
    values = start + root @ correction * scale[-1, 0]
    return Solution(values, rss, root @ whitening, rank.null, "QR, refined in double-double", len(rank.kept))

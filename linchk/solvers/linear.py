"""Linear least squares on rows that arrive in blocks. Measured conditioning chooses the effort.

A big problem of moderate condition takes one pass. A pilot solution from a sample is subtracted first, so the Gram
matrix only has to find a small correction, and where the sample's columns are far from orthogonal, its triangular
factor is divided out too. The result stands only if an estimate of its rounding error allows ten digits.

Any other problem gets a QR factorisation X = QR and then one pass in double-double, which forms Z = X R^-1 and the
residuals to 32 digits. Z is nearly orthonormal whatever X was, so its normal equations are safe.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from linchk.solvers import EPSILON, Array, doubled
from linchk.solvers.triangular import Rank, inverse_root, lengths, merge, rank_of, triangle

T = TypeVar("T")
SMALL_CELLS = 200_000
MILD_CONDITION, GRAM_CONDITION = 100, 1e4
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
    sample = triangle(rows := system.sample())
    if not np.isfinite(sample).all():
        raise NotFinite
    pilot = rank_of(sample[:, :-1], 1e-9)
    # Rounding errors average out over different rows, but not over copies of one.
    distinct = len(np.unique(rows[:-1].sum(axis=0)))
    independent = system.count if 2 * distinct > rows.shape[1] else distinct
    values, identity = _basic(sample, pilot), np.eye(system.width - 1)
    change = np.hstack([inverse_root(sample[:, :-1], pilot), pilot.null]) if pilot.condition > MILD_CONDITION else None
    for _ in range(2):
        gram: Array = system.reduce(_gram_of_residuals(values, change), operator.add)
        scale = np.sqrt(gram.diagonal()[:-1])
        if not (np.isfinite(gram).all() and scale.min() > 1e-140):
            return None
        spectrum, axes = np.linalg.eigh(gram[:-1, :-1] / np.outer(scale, scale))
        if spectrum[0] * GRAM_CONDITION**2 < spectrum[-1]:
            return None
        back = (identity if change is None else change) / scale
        inverse, root = (axes / spectrum) @ axes.T, back @ (axes / np.sqrt(spectrum))
        correction = inverse @ (gram[:-1, -1] / scale)
        values = values + back @ correction
        rss = max(0.0, gram[-1, -1] - correction @ (gram[:-1, -1] / scale))
        # Rounding in the Gram matrix, in the long sums against the residuals, and in the residuals themselves.
        sizes = lengths(np.linalg.inv(root))
        error = 4 * np.linalg.norm(back @ inverse, axis=1) * np.linalg.norm(correction)
        error += 10 * np.linalg.norm(root @ (root.T * sizes), axis=1) * np.sqrt(rss / independent)
        error += np.linalg.norm(root, axis=1) * np.linalg.norm(values * sizes) / np.sqrt(independent)
        if (EPSILON * error <= GRAM_ACCURACY * np.abs(values)).all() and gram[-1, -1] < 1e4 * rss:
            return Solution(values, rss, root, np.empty((len(values), 0)), "normal equations", len(values))
        change = root
    return None


def _gram_of_residuals(start: Array, change: Array | None) -> Callable[[Array], Array]:
    both = None if change is None else _with_residuals(change, start).T

    def summarise(columns: Array) -> Array:
        # Unlike @, np.dot lets other threads run while it fills a small result.
        if both is None:
            columns[-1] -= np.dot(start, columns[:-1])
        else:
            columns = np.dot(both, columns)
        return np.asarray(np.dot(columns, columns.T))

    return summarise


def _with_residuals(change: Array, start: Array) -> Array:
    """What takes [X, y] to [X @ change, y - X @ start]."""
    both = np.zeros((len(start) + 1, change.shape[1] + 1))
    both[:-1, :-1], both[:-1, -1], both[-1, -1] = change, -start, 1
    return both


def _refined(system: System, upper: Array, rank: Rank) -> Solution:
    start, root = _basic(upper, rank), inverse_root(upper[:, :-1], rank)
    # Powers of two bring the columns to one size without rounding.
    scale = np.ldexp(1.0, np.frexp(lengths(upper))[1])[:, None]
    change = _with_residuals(root, start) * scale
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

"""The rows that a fit uses, with their weights. Every statistic is a pass that merges a summary of each block."""

import copy
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import sympy as sp

from linchk.data import Array, Block, Rows
from linchk.design.binding import Design
from linchk.design.domain import Inspection, Mask, missing_rows, no_complete_row, requirements
from linchk.design.matrix import piece_rows
from linchk.design.program import Values, compiled, value_of
from linchk.fitting.folds import hashes, repeats
from linchk.formula import Requirement, symbol
from linchk.solvers import doubled

T = TypeVar("T")
SAMPLE_ROWS = 4_096


@dataclass(frozen=True)
class Weighting:
    kind: str
    """`weights` multiply squared residuals; `sigma` gives known standard deviations."""
    name: str
    """The column's header, or a label for an array."""
    array: Array | None = None
    stretch: sp.Expr = sp.S.One
    """Sigma is in the units of the left side as written, each of which is 1/stretch on the scale of the fit."""

    @property
    def key(self) -> str:
        """Its key in a block, which no name of a formula can take."""
        return f"`{self.name}`"

    def roots(self, given: Array) -> Array:
        return np.sqrt(given) if self.kind == "weights" else 1 / given


@dataclass(frozen=True)
class Piece:
    """Complete rows."""

    values: Values
    size: int
    roots: Array | None
    """Square roots of the weights."""

    def take(self, rows: Any) -> "Piece":
        values = {name: column[rows] for name, column in self.values.items()}
        return Piece(values, len(np.arange(self.size)[rows]), None if self.roots is None else self.roots[rows])

    def value(self, expr: sp.Expr, parameters: Values | None = None) -> Array:
        return np.broadcast_to(value_of(expr, {**self.values, **(parameters or {})}), self.size)


@dataclass(frozen=True)
class Cleaner:
    """Turns a block into complete pieces. It travels to workers, so it holds no rows."""

    design: Design
    weighting: Weighting | None
    chosen: Callable[[Block], Mask] | None

    def weighted(self, block: Block) -> Block:
        if self.weighting is None or self.weighting.array is None:
            return block
        given = self.weighting.array[block.start : block.start + block.size]
        return Block({**block.values, self.weighting.key: given}, block.start, block.size)

    def unused(self, block: Block) -> Mask | None:
        masks = [missing_rows(block), self.chosen and ~self.chosen(block)]
        if self.weighting and self.weighting.kind == "weights":
            masks.append(block.values[self.weighting.key] == 0)
        found = [mask for mask in masks if mask is not None]
        return np.any(found, axis=0) if found else None

    def piece(self, block: Block) -> Piece:
        values, weighting = self.design.values(block), self.weighting
        if weighting is None:
            return Piece(values, block.size, None)
        return Piece(
            values,
            block.size,
            weighting.roots(block.values[weighting.key]) * np.abs(value_of(weighting.stretch, values)),
        )

    def pieces(self, block: Block, size: int, complete: bool) -> Iterator[Piece]:
        block = self.weighted(block)
        return map(self.piece, (block if complete else _without(block, self.unused(block))).pieces(size))


def _without(block: Block, unused: Mask | None) -> Block:
    if unused is None:
        return block
    return Block({name: column[~unused] for name, column in block.values.items()}, block.start, int((~unused).sum()))


@dataclass(frozen=True)
class Moments:
    weight: float
    mean: float
    squares: float
    """About the mean."""

    def __add__(self, other: "Moments") -> "Moments":
        weight, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / weight
        return Moments(weight, self.mean + gap * share, self.squares + other.squares + gap * gap * self.weight * share)


@dataclass(frozen=True)
class _Survey:
    count: int
    log_weights: float
    low: Array
    high: Array
    sample: list[Array]

    def __add__(self, other: "_Survey") -> "_Survey":
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return _Survey(
            self.count + other.count, self.log_weights + other.log_weights, low, high, self.sample + other.sample
        )


class Observations:
    def __init__(
        self, design: Design, rows: Rows, weighting: Weighting | None, chosen: Callable[[Block], Mask] | None = None
    ) -> None:
        """`chosen` picks some of the rows, for cross-validation."""
        self.design, self.rows, self.weighting = design, rows, weighting
        self.cleaner = Cleaner(design, weighting, chosen)
        names = list(dict.fromkeys([*rows.columns, *([weighting.key] if weighting else [])]))
        look = functools.partial(_survey, self.cleaner, requirements(design, names), rows.place, names)
        survey = rows.reduce(functools.partial(look, SAMPLE_ROWS / rows.count), _Survey.__add__)
        if 0 < 2 * survey.count < rows.count > SAMPLE_ROWS:
            survey = rows.reduce(functools.partial(look, SAMPLE_ROWS / survey.count), _Survey.__add__)
        if not survey.count:
            raise no_complete_row()
        self.count, self.dropped, self.log_weights = survey.count, rows.count - survey.count, survey.log_weights
        self.ranges = {
            name: (float(low), float(high)) for name, low, high in zip(names, survey.low, survey.high, strict=True)
        }
        self._keep(np.hstack(survey.sample))

    def _keep(self, sample: Array) -> None:
        """Sorted, so that the order of the rows cannot sway a search."""
        names = list(self.ranges)
        keys = [names.index(name) for name in self.design.analysis.variables[:3]]
        sample = sample[:, np.lexsort([sample[0], *sample[keys[::-1]]])]
        self.sample_block = Block(dict(zip(names, sample, strict=True)), 0, sample.shape[1])
        self.sample = self.cleaner.piece(self.sample_block)

    def stratified(self) -> "Observations":
        """With a sample in which a rare level has as many rows as a common one, as far as it has them."""
        names, design = list(self.ranges), self.design
        if not design.varying or self.sample.size == self.count:
            return self
        symbols, quota = list(map(symbol, names)), max(30, SAMPLE_ROWS // len(design.indicators))
        categories = [names.index(name) for name in design.categories]

        def trimmed(*parts: Array) -> Array:
            rows = np.hstack(parts)
            rows = rows[:, np.argsort(hashes(rows, 0))]
            return rows[:, np.any([repeats(rows[i]) < quota for i in categories], axis=0)]

        other = copy.copy(self)
        other._keep(self.reduce(lambda piece: trimmed(np.array([piece.values[s] for s in symbols])), trimmed))
        return other

    def reduce(self, summarise: Callable[[Piece], T], merge: Callable[[T, T], T], width: int = 1) -> T:
        if self.sample.size == self.count <= piece_rows(width):
            return summarise(self.sample)
        cleaner, size, complete = self.cleaner, piece_rows(width), not self.dropped

        def merged(first: T | None, second: T | None) -> T | None:
            return second if first is None else first if second is None else merge(first, second)

        def of_block(block: Block) -> T | None:
            with np.errstate(all="ignore"):
                return functools.reduce(merged, map(summarise, cleaner.pieces(block, size, complete)), None)

        summary = self.rows.reduce(of_block, merged)
        assert summary is not None
        return summary

    def column(self, expr: sp.Expr, parameters: Values | None = None) -> Array:
        """One value for each row used, in the table's order."""
        cleaner, complete = self.cleaner, not self.dropped
        blocks = self.rows.map(
            lambda block: [p.value(expr, parameters) for p in cleaner.pieces(block, piece_rows(1), complete)]
        )
        return np.concatenate([part for parts in blocks for part in parts])

    def moments(self, expr: sp.Expr, parameters: Values | None = None) -> Moments:
        def summarise(piece: Piece) -> Moments:
            values = piece.value(expr, parameters)
            if piece.roots is None:
                deviations = values - (mean := values.mean())
                return Moments(piece.size, mean, deviations @ deviations)
            deviations = piece.roots * (values - (mean := np.average(values, weights=piece.roots**2)))
            return Moments(float(piece.roots @ piece.roots), mean, float(deviations @ deviations))

        return self.reduce(summarise, Moments.__add__)

    def inspect(self, needs: Sequence[Requirement] = (), finite: Sequence[sp.Expr] = ()) -> None:
        """Raise an error for the first row that fails."""
        cleaner, place = self.cleaner, self.rows.place

        def look(block: Block) -> None:
            inspection = Inspection(cleaner.design.values(block), block, cleaner.unused(cleaner.weighted(block)), place)
            inspection.require(needs)
            inspection.require_finite(finite)

        self.rows.reduce(look, lambda *_: None)


def _survey(
    cleaner: Cleaner, needs: Sequence[Requirement], place: Any, names: list[str], share: float, block: Block
) -> _Survey:
    block = cleaner.weighted(block)
    low, high = (np.array([end(block.values[name]) for name in names]) for end in (np.min, np.max))
    plain = np.isfinite(low).all() and cleaner.weighting is None and cleaner.chosen is None
    unused = None if plain else cleaner.unused(block)
    inspection = Inspection({symbol(name): column for name, column in block.values.items()}, block, unused, place)
    if not np.isfinite(high - low).all():
        inspection.require_finite(map(symbol, names))
    if weighting := cleaner.weighting:
        cause = (
            "a standard deviation must be above zero." if weighting.kind == "sigma" else "a weight cannot be negative."
        )
        inspection.refuse(
            block.values[weighting.key] <= 0, symbol(weighting.key), cause, "Correct or remove such rows."
        )
    inspection.require(needs)

    if unused is not None:
        block = _without(block, unused)
        low = np.array([block.values[name].min(initial=np.inf) for name in names])
        high = np.array([block.values[name].max(initial=-np.inf) for name in names])
    picks = np.arange(block.size)
    if share < 1 and block.size:
        picks = np.unique(np.random.default_rng(block.start).integers(block.size, size=math.ceil(share * block.size)))
    roots = cleaner.piece(block).roots if weighting else None
    log_weights = 0.0 if roots is None else 2 * np.log(roots).sum()
    return _Survey(block.size, log_weights, low, high, [np.array([block.values[name][picks] for name in names])])


class Columns:
    """Some expressions on the observations, weighted: a `System` for the linear solvers."""

    def __init__(
        self, observations: Observations, exprs: Sequence[sp.Expr], parameters: Mapping[sp.Symbol, float] | None = None
    ) -> None:
        self.count, self.width = observations.count, len(exprs)
        self._observations = observations
        self._program, self._parameters = compiled(*exprs), parameters or {}

    def _evaluator(self) -> Callable[[Piece], Array]:
        program, parameters, width = self._program, self._parameters, self.width

        def evaluate(piece: Piece) -> Array:
            program({**piece.values, **parameters}, columns := np.empty((width, piece.size)))
            return columns if piece.roots is None else np.multiply(columns, piece.roots, out=columns)

        return evaluate

    def sample(self) -> Array:
        return self._evaluator()(self._observations.sample)

    def reduce(self, summarise: Callable[[Array], T], merge: Callable[[T, T], T]) -> T:
        evaluate = self._evaluator()
        return self._observations.reduce(lambda piece: summarise(evaluate(piece)), merge, self.width)

    def reduce_doubled(self, summarise: Callable[[doubled.Pair], T], merge: Callable[[T, T], T]) -> T:
        program = self._program

        def evaluate(piece: Piece) -> doubled.Pair:
            columns = program.doubled(piece.values, piece.size)
            return columns if piece.roots is None else doubled.multiply(columns, (piece.roots, 0.0))

        # Many temporaries are alive at once, so the pieces are shorter.
        return self._observations.reduce(
            lambda piece: summarise(evaluate(piece)), merge, 8 * self.width if self.width < 200 else self.width
        )

"""Expressions as a list of NumPy calls over float64. Shared parts are computed once, and no code is generated."""

import functools
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from linchk.data import Array
from linchk.formula.functions import BY_CLASS, indicator
from linchk.solvers import doubled

Values = Mapping[sp.Symbol, Any]
COMPARISONS = {
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
LARGEST_PRODUCT_POWER = 64
PIECE_CELLS = 330_000


@functools.lru_cache(maxsize=1024)
def compiled(*exprs: sp.Basic) -> "Program":
    return Program(exprs)


def value_of(expr: sp.Basic, values: Values) -> Any:
    return compiled(expr)(values)[0]


class Program:
    def __init__(self, exprs: Sequence[sp.Basic]) -> None:
        self._slots: dict[Any, int] = {}
        self._constants: dict[int, doubled.Pair] = {}
        self._inputs: dict[int, sp.Symbol] = {}
        self._calls: list[tuple[int, np.ufunc, tuple[int, ...]]] = []
        self._outputs = [self._slot(expr) for expr in exprs]
        self._rows = {slot: row for row, slot in enumerate(self._outputs)}
        # A result is let go after its last use, so that the next one takes its memory, which is still in cache.
        last_use = {arg: position for position, (_, _, args) in enumerate(self._calls) for arg in args}
        self._spent = [
            [arg for arg in set(args) if last_use[arg] == position and arg not in self._rows]
            for position, (_, _, args) in enumerate(self._calls)
        ]

    def __call__(self, values: Values, out: Array | None = None) -> list[Any]:
        """`out[i]`, if given, receives expression i. A value outside a domain gives NaN."""
        with np.errstate(all="ignore"):
            return self._run(values, out)

    def fill(self, values: Values, out: Array) -> bool:
        """True if every result is sure to be finite. The processor's flags tell, with no second pass over `out`."""
        try:
            with np.errstate(all="raise", under="ignore"):
                self._run(values, out)
                return all(np.isfinite(values[symbol].sum()) for symbol in self._inputs.values())
        except FloatingPointError:
            self(values, out)
            return False

    def _run(self, values: Values, out: Array | None) -> list[Any]:
        held = {slot: pair[0] for slot, pair in self._constants.items()}
        held.update((slot, values[symbol]) for slot, symbol in self._inputs.items())
        written = set()
        for (slot, function, args), spent in zip(self._calls, self._spent, strict=True):
            if out is not None and slot in self._rows:
                written.add(self._rows[slot])
                held[slot] = function(*[held[arg] for arg in args], out=out[self._rows[slot]])
            else:
                held[slot] = function(*[held[arg] for arg in args])
            for arg in spent:
                del held[arg]
        for row, slot in enumerate(self._outputs if out is not None else ()):
            if row not in written:
                out[row] = held[slot]  # type: ignore[index]
        return [held[slot] for slot in self._outputs]

    def doubled(self, values: Values, size: int) -> doubled.Pair:
        """With sums, products and quotients in double-double, which is where a basis such as 1, x, x^2 loses digits."""
        held = self._constants | {slot: (values[symbol], 0.0) for slot, symbol in self._inputs.items()}
        high, low = np.empty((2, len(self._outputs), size))
        with np.errstate(all="ignore"):
            for slot, function, args in self._calls:
                plain = function(*[held[arg][0] for arg in args])
                held[slot] = (
                    doubled.OPERATIONS[function](*[held[arg] for arg in args])
                    if function in doubled.OPERATIONS
                    else (plain, 0.0)
                )
                if function in doubled.OPERATIONS and not np.isfinite(held[slot][0]).all():
                    held[slot] = plain, 0.0  # an overflow on the way, as in 1/(1 + exp(1000))
        for row, slot in enumerate(self._outputs):
            high[row], low[row] = held[slot]
        return high, low

    def _slot(self, expr: sp.Basic) -> int:
        if expr not in self._slots:
            if expr.is_Symbol:
                slot = self._new()
                self._inputs[slot] = expr
            elif expr.is_number or expr in (sp.true, sp.false):
                slot = self._new()
                self._constants[slot] = _constant(expr)
            else:
                slot = self._compound(expr)
            self._slots[expr] = slot
        return self._slots[expr]

    def _new(self) -> int:
        return len(self._constants) + len(self._inputs) + len(self._calls)

    def _call(self, function: Any, *args: int) -> int:
        if (function, args) not in self._slots:
            self._slots[function, args] = self._new()
            self._calls.append((self._new(), function, args))
        return self._slots[function, args]

    def _fold(self, function: Any, exprs: Sequence[sp.Basic]) -> int:
        slot = self._slot(exprs[0])
        for expr in exprs[1:]:
            slot = self._call(function, slot, self._slot(expr))
        return slot

    def _compound(self, expr: sp.Basic) -> int:
        if expr.is_Add:
            return self._fold(np.add, expr.args)
        if expr.is_Mul or (expr.is_Pow and _is_divisor(expr)):
            above = [factor for factor in sp.Mul.make_args(expr) if not _is_divisor(factor)] or [sp.S.One]
            below = [sp.Pow(f.base, -f.exp, evaluate=f.exp == -1) for f in sp.Mul.make_args(expr) if _is_divisor(f)]
            slot = self._fold(np.multiply, above)
            for divisor in below:
                slot = self._call(np.divide, slot, self._slot(divisor))
            return slot
        if expr.is_Pow:
            return self._power(expr.base, expr.exp)
        if expr.is_Relational:
            return self._call(COMPARISONS[expr.rel_op], *map(self._slot, expr.args))
        if isinstance(expr, sp.Piecewise):  # an indicator: one constant where the test holds, and another elsewhere
            (yes, test), (no, _) = expr.args
            return self._call(np.add, self._slot(no), self._call(np.multiply, self._slot(yes - no), self._slot(test)))
        module, _, name = BY_CLASS[type(expr)].array.rpartition(".")
        function = getattr(importlib.import_module(module), name)
        return (
            self._call(function, self._slot(expr.args[0])) if len(expr.args) == 1 else self._fold(function, expr.args)
        )

    def _power(self, base: sp.Expr, exponent: sp.Expr) -> int:
        if exponent == 1:
            return self._slot(base)
        if exponent is sp.S.Half:
            return self._call(np.sqrt, self._slot(base))
        if exponent.is_Integer and 1 < exponent <= LARGEST_PRODUCT_POWER:
            return self._call(
                np.multiply, self._power(base, exponent - exponent // 2), self._power(base, exponent // 2)
            )
        return self._call(np.power, self._slot(base), self._slot(exponent))


def _is_divisor(factor: sp.Expr) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Number and factor.exp < 0)


def _constant(expr: sp.Basic) -> doubled.Pair:
    if expr in (sp.true, sp.false):
        return np.float64(bool(expr)), 0.0
    value = expr.evalf(40)
    if not (value.is_Number and value.is_finite):
        return np.float64("nan"), 0.0
    high = float(value)
    return np.float64(high), float(value - sp.Float(high, 40)) if np.isfinite(high) else 0.0


@functools.lru_cache(maxsize=8192)
def derivative(expr: sp.Expr, symbol: sp.Symbol) -> sp.Expr:
    """For real values only, and zero across a jump. SymPy's own allows for complex ones, at great length."""
    if not expr.args or isinstance(expr, sp.Piecewise | sp.sign | sp.floor | sp.ceiling):
        return sp.S.One if expr == symbol else sp.S.Zero
    inner = [(i, derivative(arg, symbol)) for i, arg in enumerate(expr.args) if symbol in arg.free_symbols]
    return sp.Add(*(_partial(expr, position) * slope for position, slope in inner))


def _partial(expr: sp.Expr, position: int) -> sp.Expr:
    if expr.is_Add:
        return sp.S.One
    arg, others = expr.args[position], expr.args[:position] + expr.args[position + 1 :]
    if expr.is_Mul:
        return sp.Mul(*others)
    if expr.is_Pow:
        return expr * sp.log(expr.base) if position else expr.exp * sp.Pow(arg, expr.exp - 1)
    if isinstance(expr, sp.Max | sp.Min):
        return indicator(sp.Rel(arg, expr.func(*others), ">" if isinstance(expr, sp.Max) else "<", evaluate=False))
    return sp.sign(arg) if isinstance(expr, sp.Abs) else expr.fdiff(position + 1)


def finite_slopes(slopes: Array) -> Array:
    """A derivative that comes out as 0*inf, as that of x^b does at x = 0, has the limit zero."""
    if not np.isfinite(slopes.sum()):
        slopes[~np.isfinite(slopes)] = 0
    return slopes


def piece_rows(width: int) -> int:
    """Rows at a time: few enough to stay in cache, and enough that NumPy's calls outweigh Python's."""
    return min(32_768, max(2 * width, 1 << (PIECE_CELLS // width).bit_length()))

"""Seeded evaluation to about 100 digits. It finds what algebra misses: ranks, cancellation and witnesses."""

import itertools
import math
import random
import threading
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any

import mpmath
import sympy as sp
from sympy.core.function import AppliedUndef

from linchk.formula.functions import KINKED

Real = Any
"""An mpmath number."""
Point = Mapping[sp.Symbol, Real]

DIGITS = 90
LARGEST_EXPONENT = 10**7
MPMATH_NAMES = {"Abs": "fabs", "ceiling": "ceil"}
_contexts = threading.local()


class Undefined(ArithmeticError):
    """No real value here, or none that can be trusted."""


class Drawn(dict[sp.Symbol, Real]):
    """A point that draws each symbol's value when it is first needed."""

    def __init__(self, draw: Callable[[sp.Symbol], Real]) -> None:
        self.draw = draw

    def __missing__(self, symbol: sp.Symbol) -> Real:
        return self.setdefault(symbol, self.draw(symbol))


class Probe:
    """Evaluates some expressions at points chosen to suit them."""

    def __init__(self, exprs: Iterable[sp.Basic], parameters: Collection[sp.Symbol], extra_digits: int = 0) -> None:
        whole = sp.Tuple(*exprs)
        self._parameters = parameters
        self._constants = sorted({size for n in whole.atoms(sp.Number) if 0 < (size := abs(float(n))) < 1e301})
        self.kinked = whole.has(*KINKED)
        reach = max((abs(math.frexp(size)[1]) for size in self._constants), default=0)
        digits = DIGITS + 30 * ((extra_digits + (2 * reach // 3 if reach > 55 else 0)) // 30)
        # mpmath's own context is global, and its functions change the precision as they run.
        known: dict[int, Any] = vars(_contexts).setdefault("by_digits", {})
        if digits not in known:
            known[digits] = mpmath.MPContext()
            known[digits].dps = digits
        self.context = known[digits]
        self.negligible = self.context.mpf(10) ** (-digits // 2)
        self._bits = self.context.prec

    def points(self, gentle: int, varied: int) -> Iterator[Drawn]:
        """First of ordinary size; then of both signs, many scales, and near each number in the formula."""
        chance = random.Random(0)
        largest = max(self._constants, default=1) + 1

        def sign() -> int:
            return chance.choice((1, -1))

        def near_constant() -> float:
            offset = sign() * 10 ** chance.uniform(-4, -0.3)
            return chance.choice(self._constants or [1]) * chance.choice((1, 1, 1, -1)) * (1 + offset)

        ordinary, small, large, signed, wide = (
            lambda: chance.uniform(0.6, 2.4),
            lambda: chance.uniform(0.02, 0.4),
            lambda: largest * chance.uniform(2, 6),
            lambda: sign() * 10 ** chance.uniform(-1, 1),
            lambda: sign() * 10 ** chance.uniform(-3, 3.5),
        )
        styles = [(signed, signed), (small, small), (ordinary, near_constant), (wide, wide), (small, large)]
        styles += [(near_constant, signed), (large, small), (signed, wide), (near_constant, near_constant)]
        chosen = itertools.chain([(ordinary, ordinary)] * gentle, itertools.islice(itertools.cycle(styles), varied))
        for style in chosen:
            yield Drawn(lambda symbol, s=style: self.context.mpf(s[symbol not in self._parameters]()))  # type: ignore[misc]

    def value(self, expr: sp.Basic, point: Point) -> Real:
        if expr.is_Symbol:
            return point[expr]
        if expr.is_Rational:
            return self.context.mpf(expr.p) / expr.q if expr.q != 1 else self.context.mpf(expr.p)
        if expr.is_Atom:
            return self._atom(expr)
        if isinstance(expr, sp.Piecewise):
            return next(self.value(piece, point) for piece, test in expr.args if self.holds(test, point))
        return self._apply(expr, [self.value(arg, point) for arg in expr.args])

    def defines(self, exprs: Iterable[sp.Basic], point: Point) -> bool:
        try:
            return all(self.value(expr, point) is not None for expr in exprs)
        except Undefined:
            return False

    def holds(self, condition: sp.Basic, point: Point) -> bool:
        if not condition.is_Relational:
            return bool(condition)
        gap = self.value(condition.lhs, point) - self.value(condition.rhs, point)
        return bool(
            {"<": gap < 0, "<=": gap <= 0, ">": gap > 0, ">=": gap >= 0, "==": not gap, "!=": gap}[condition.rel_op]
        )

    def gradient(self, expr: sp.Basic, point: Point) -> tuple[Real, dict[sp.Symbol, Real]]:
        """The value, and its derivative in each parameter, by the chain rule."""
        if expr.is_Atom or isinstance(expr, sp.Piecewise):
            return self.value(expr, point), {expr: self.context.one} if expr in self._parameters else {}
        args, inner = zip(*(self.gradient(arg, point) for arg in expr.args), strict=True)
        parts: dict[sp.Symbol, list[Real]] = {}
        for position, slopes in enumerate(inner):
            outer = self._partial(expr, list(args), position) if slopes else 0
            for symbol, slope in slopes.items():
                parts.setdefault(symbol, []).append(outer * slope)
        return self._apply(expr, list(args)), {symbol: self.total(terms) for symbol, terms in parts.items()}

    def _partial(self, expr: sp.Basic, args: list[Real], position: int) -> Real:
        if expr.is_Add:
            return 1
        if expr.is_Mul:
            return self.context.fprod(args[:position] + args[position + 1 :])
        step = self.context.ldexp(abs(args[position]) or 1, -self._bits // 3)
        above, below = ([*args[:position], args[position] + move, *args[position + 1 :]] for move in (step, -step))
        return (self._apply(expr, above) - self._apply(expr, below)) / (2 * step)

    def total(self, terms: list[Real]) -> Real:
        """A sum that is exactly zero where its terms cancel."""
        result, largest = self.context.fsum(terms), max(map(abs, terms))
        return result if abs(result) > self.negligible * largest else self.context.zero

    def _atom(self, expr: sp.Basic) -> Real:
        if expr.is_Float:
            return self.context.mpf(expr._mpf_)
        if expr is sp.pi or expr is sp.E:
            return +(self.context.pi if expr is sp.pi else self.context.e)
        raise Undefined

    def _apply(self, expr: sp.Basic, args: list[Real]) -> Real:
        context = self.context
        if expr.is_Mul:
            return context.fprod(args)
        if expr.is_Add:
            result = context.fsum(args)
            largest = max(map(context.mag, args))
            if largest - context.mag(result) > self._bits // 4 and largest > self._bits // 4:
                raise Undefined  # as in cosh(500)^2 - sinh(500)^2, the digits that matter are gone
            return result if largest - context.mag(result) < self._bits * 0.6 else context.zero
        if isinstance(expr, AppliedUndef):
            seed = context.mpf(zlib.crc32(expr.name.encode())) / 2**32
            return 2 + context.sin(seed + (1 + seed) * context.fsum(arg * (1 + i * seed) for i, arg in enumerate(args)))
        if isinstance(expr, sp.Max | sp.Min):
            return max(args) if isinstance(expr, sp.Max) else min(args)
        name = "power" if expr.is_Pow else type(expr).__name__
        vast = abs(args[-1]) * (abs(context.mag(args[0] or 1)) + 1 if expr.is_Pow else 1) > LARGEST_EXPONENT
        if expr.is_Pow and not any(args):
            raise Undefined
        if vast and name in ("power", "exp", "sinh", "cosh", "tanh", "sin", "cos", "tan", "erfc", "floor", "ceiling"):
            raise Undefined
        try:
            result = getattr(context, MPMATH_NAMES.get(name, name))(*args)
        except (ZeroDivisionError, ValueError, AttributeError):
            raise Undefined from None
        if not isinstance(result, context.mpf) or not context.isfinite(result):
            raise Undefined
        return result

    def constant(self, value: Real) -> sp.Expr:
        """A computed number as a small fraction if it is one."""
        decimal = sp.Float(self.context.nstr(value, 60), 60)
        fraction = sp.Rational(decimal).limit_denominator(10**6)
        exact = abs(self.value(fraction, {}) - value) <= self.negligible**0.7 * abs(value)
        return fraction if exact else decimal

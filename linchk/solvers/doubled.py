"""Double-double arithmetic: each number is the sum of two float64, which gives 32 digits on every platform."""

from collections.abc import Callable
from typing import Any

import numpy as np

from linchk.solvers import Array

Pair = tuple[Any, Any]
SPLITTER = 2.0**27 + 1


def _exact_sum(a: Any, b: Any) -> Pair:
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _halves(a: Any) -> Pair:
    scaled = SPLITTER * a
    high = scaled - (scaled - a)
    return high, a - high


def _renormalised(high: Any, low: Any) -> Pair:
    total = high + low
    return total, low - (total - high)


def add(a: Pair, b: Pair) -> Pair:
    high, low = _exact_sum(a[0], b[0])
    return _exact_sum(high, low + a[1] + b[1])


def negative(a: Pair) -> Pair:
    return -a[0], -a[1]


def subtract(a: Pair, b: Pair) -> Pair:
    return add(a, negative(b))


def multiply(a: Pair, b: Pair) -> Pair:
    product = a[0] * b[0]
    (a1, a2), (b1, b2) = _halves(a[0]), _halves(b[0])
    lost = ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2
    return _renormalised(product, lost + a[0] * b[1] + a[1] * b[0])


def divide(a: Pair, b: Pair) -> Pair:
    quotient = a[0] / b[0]
    return _renormalised(quotient, subtract(a, multiply(b, (quotient, 0.0)))[0] / b[0])


OPERATIONS: dict[Any, Callable[..., Pair]] = {
    np.add: add,
    np.subtract: subtract,
    np.multiply: multiply,
    np.divide: divide,
    np.negative: negative,
}


def matmul(a: Pair, b: Pair) -> Pair:
    """A matrix product at BLAS speed. Each factor is cut into slices so short that their products round nowhere."""
    bits = (52 - int(a[0].shape[1]).bit_length()) // 2
    a1, a2, a3 = _slices(a, 1, bits)
    b1, b2, b3 = _slices(b, 0, bits)
    leading = add(_exact_sum(a1 @ b1, a1 @ b2), (a2 @ b1, 0.0))
    return add(leading, (a2 @ b2 + a3 @ b[0] + (a1 + a2) @ b3, 0.0))


def _slices(pair: Pair, axis: int, bits: int) -> tuple[Array, Array, Array]:
    shift = np.ldexp(0.75, np.frexp(np.abs(pair[0]).max(axis, keepdims=True))[1] + 53 - bits)
    first = (pair[0] + shift) - shift
    rest = pair[0] - first
    shift = np.ldexp(shift, -bits)
    second = (rest + shift) - shift
    return first, second, (rest - second) + pair[1]

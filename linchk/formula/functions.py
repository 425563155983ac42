"""The function table. A row here makes a function known to the reader, the analyser and the evaluator."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

Unary = Callable[[sp.Expr], sp.Basic]


@dataclass(frozen=True)
class Function:
    names: tuple[str, ...]
    build: Callable[..., sp.Expr]
    """A SymPy class, or a rewrite into other rows."""
    array: str = ""
    """The ufunc that evaluates a SymPy class, by name, so that reading a formula imports no NumPy."""
    inverse: Unary | None = None
    """Only for a function that is monotone on its whole domain."""
    domain: Unary | None = None
    arity: int | None = 1
    """None for two or more arguments."""


def _positive(u: sp.Expr) -> sp.Basic:
    return sp.Gt(u, 0, evaluate=False)


def _within_one(u: sp.Expr) -> sp.Basic:
    return sp.Le(sp.Abs(u), 1, evaluate=False)


FUNCTIONS = (
    Function(("exp",), sp.exp, "numpy.exp", sp.log),
    Function(("log", "ln"), sp.log, "numpy.log", sp.exp, _positive),
    Function(("log10", "lg"), lambda u: sp.log(u) / sp.log(10), domain=_positive),
    Function(("log2",), lambda u: sp.log(u) / sp.log(2), domain=_positive),
    Function(("sqrt",), sp.sqrt, domain=lambda u: sp.Ge(u, 0, evaluate=False)),
    Function(("abs",), sp.Abs, "numpy.absolute"),
    Function(("sign", "sgn"), sp.sign, "numpy.sign"),
    Function(("floor",), sp.floor, "numpy.floor"),
    Function(("ceil", "ceiling"), sp.ceiling, "numpy.ceil"),
    Function(("max", "maximum"), sp.Max, "numpy.maximum", arity=None),
    Function(("min", "minimum"), sp.Min, "numpy.minimum", arity=None),
    Function(("sin",), sp.sin, "numpy.sin"),
    Function(("cos",), sp.cos, "numpy.cos"),
    Function(("tan",), sp.tan, "numpy.tan"),
    Function(("asin", "arcsin"), sp.asin, "numpy.arcsin", sp.sin, _within_one),
    Function(("acos", "arccos"), sp.acos, "numpy.arccos", sp.cos, _within_one),
    Function(("atan", "arctan"), sp.atan, "numpy.arctan", sp.tan),
    Function(("sinh",), sp.sinh, "numpy.sinh", sp.asinh),
    Function(("cosh",), sp.cosh, "numpy.cosh"),
    Function(("tanh",), sp.tanh, "numpy.tanh", sp.atanh),
    Function(("asinh", "arcsinh"), sp.asinh, "numpy.arcsinh", sp.sinh),
    Function(("acosh", "arccosh"), sp.acosh, "numpy.arccosh", sp.cosh, lambda u: sp.Ge(u, 1, evaluate=False)),
    Function(("atanh", "arctanh"), sp.atanh, "numpy.arctanh", sp.tanh, lambda u: sp.Lt(sp.Abs(u), 1, evaluate=False)),
    Function(("erf",), sp.erf, "scipy.special.erf", sp.erfinv),
    Function(("erfc",), sp.erfc, "scipy.special.erfc", sp.erfcinv),
    Function(("erfinv",), sp.erfinv, "scipy.special.erfinv", sp.erf, lambda u: sp.Lt(sp.Abs(u), 1, evaluate=False)),
    Function(("erfcinv",), sp.erfcinv, "scipy.special.erfcinv", sp.erfc),
    Function(("logit",), lambda u: sp.log(u / (1 - u)), domain=lambda u: _positive(u * (1 - u))),
    Function(("logistic", "sigmoid", "expit"), lambda u: 1 / (1 + sp.exp(-u))),
)
BY_NAME = {name: function for function in FUNCTIONS for name in function.names}
BY_CLASS = {function.build: function for function in FUNCTIONS if function.array}

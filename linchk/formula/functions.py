"""The function table. A row here makes a function known to the reader, the analyser and the evaluator."""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp

DECIMAL_DIGITS = 120
EXACT_BITS = 4_000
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
    smooth: bool = True
    image: Unary | None = None
    """The values that a monotone function takes, where the domain of its inverse does not say."""


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """`base**exponent`, with a decimal exponent where an exact one would have SymPy work out a vast integer."""
    if exponent.is_Rational and not base.is_Symbol:
        numbers = [factor for factor in sp.Mul.make_args(base) if factor.is_number]
        bits = sum(n.p.bit_length() + n.q.bit_length() for factor in numbers for n in factor.atoms(sp.Rational))
        nested_root = exponent.q > 4 and any(factor.is_Pow for factor in numbers)
        if nested_root or bits * max(abs(exponent.p), exponent.q) > EXACT_BITS:
            constant = sp.Mul(*numbers)
            size = sp.Abs(constant).evalf(DECIMAL_DIGITS) ** exponent.evalf(DECIMAL_DIGITS)
            return size * (base / sp.Abs(constant)) ** exponent
    return base**exponent


def indicator(condition: sp.Basic) -> sp.Expr:
    return sp.Piecewise((1, condition), (0, True))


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
    Function(("abs", "fabs"), sp.Abs, "numpy.absolute", smooth=False),
    Function(("sign", "sgn"), sp.sign, "numpy.sign", smooth=False),
    Function(("floor",), sp.floor, "numpy.floor", smooth=False),
    Function(("ceil", "ceiling"), sp.ceiling, "numpy.ceil", smooth=False),
    Function(("max", "maximum"), sp.Max, "numpy.maximum", arity=None, smooth=False),
    Function(("min", "minimum"), sp.Min, "numpy.minimum", arity=None, smooth=False),
    Function(("sin",), sp.sin, "numpy.sin"),
    Function(("cos",), sp.cos, "numpy.cos"),
    Function(("tan",), sp.tan, "numpy.tan"),
    Function(("asin", "arcsin"), sp.asin, "numpy.arcsin", sp.sin, _within_one, image=lambda u: abs(u) <= sp.pi / 2),
    Function(
        ("acos", "arccos"),
        sp.acos,
        "numpy.arccos",
        sp.cos,
        _within_one,
        image=lambda u: abs(u - sp.pi / 2) <= sp.pi / 2,
    ),
    Function(("atan", "arctan"), sp.atan, "numpy.arctan", sp.tan, image=lambda u: abs(u) < sp.pi / 2),
    Function(("sinh",), sp.sinh, "numpy.sinh", sp.asinh),
    Function(("cosh",), sp.cosh, "numpy.cosh"),
    Function(("tanh",), sp.tanh, "numpy.tanh", sp.atanh),
    Function(("asinh", "arcsinh"), sp.asinh, "numpy.arcsinh", sp.sinh),
    Function(
        ("acosh", "arccosh"),
        sp.acosh,
        "numpy.arccosh",
        sp.cosh,
        lambda u: sp.Ge(u, 1, evaluate=False),
        image=lambda u: u >= 0,
    ),
    Function(("atanh", "arctanh"), sp.atanh, "numpy.arctanh", sp.tanh, lambda u: sp.Lt(sp.Abs(u), 1, evaluate=False)),
    Function(("erf",), sp.erf, "scipy.special.erf", sp.erfinv),
    Function(("erfc",), sp.erfc, "scipy.special.erfc", lambda u: sp.erfinv(1 - u)),
    Function(("erfinv",), sp.erfinv, "scipy.special.erfinv", sp.erf, lambda u: sp.Lt(sp.Abs(u), 1, evaluate=False)),
    Function(("logit",), lambda u: sp.log(u / (1 - u)), domain=lambda u: _positive(u * (1 - u))),
    Function(("logistic", "sigmoid", "expit"), lambda u: 1 / (1 + sp.exp(-u))),
    Function(("atan2", "arctan2"), sp.atan2, "numpy.arctan2", arity=2),
    Function(("pow", "power"), power, arity=2),
    Function(("cbrt",), lambda u: sp.sign(u) * sp.cbrt(sp.Abs(u))),
    Function(("log1p",), lambda u: sp.log(1 + u), domain=lambda u: _positive(1 + u)),
    Function(("expm1",), lambda u: sp.exp(u) - 1),
    Function(("sec",), lambda u: 1 / sp.cos(u)),
    Function(("csc",), lambda u: 1 / sp.sin(u)),
    Function(("cot",), lambda u: sp.cos(u) / sp.sin(u)),
    Function(("sech",), lambda u: 1 / sp.cosh(u)),
    Function(("coth",), lambda u: 1 / sp.tanh(u)),
    Function(("probit",), lambda u: sp.sqrt(2) * sp.erfinv(2 * u - 1), domain=lambda u: _positive(u * (1 - u))),
    Function(("pnorm", "normcdf"), lambda u: (1 + sp.erf(u / sp.sqrt(2))) / 2),
    Function(("radians",), lambda u: u * sp.pi / 180),
    Function(("degrees",), lambda u: u * 180 / sp.pi),
    Function(("heaviside",), lambda u: indicator(u > 0)),
    Function(("relu",), lambda u: sp.Max(0, u)),
    Function(("where", "if", "ifelse"), lambda test, yes, no: test * yes + (1 - test) * no, arity=3),
)
BY_NAME = {name: function for function in FUNCTIONS for name in function.names}
BY_CLASS = {function.build: function for function in FUNCTIONS if function.array}
KINKED = (sp.Piecewise, *(build for build, function in BY_CLASS.items() if not function.smooth))

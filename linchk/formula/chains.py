"""Factors written side by side: products, calls, subscripts in brackets, and the readings that must be asked about."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from difflib import get_close_matches

from linchk.errors import FormulaError
from linchk.formula import limits
from linchk.formula.conventions import ERROR_NAMES, GREEK_NAMES, VARIABLE_STEMS, is_constant, is_indexed, stem
from linchk.formula.functions import BY_NAME
from linchk.formula.names import Speller, function_name
from linchk.formula.syntax import stray_comma, too_deep
from linchk.formula.tree import Node, Span, join, wrap

INVERSES = {name: f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
INDICATORS = ("I", "ind", "1")
SQUASHING = ("sigma", "Lambda")
"""Letters that many books use for the logistic function."""


@dataclass(frozen=True)
class Link:
    """One factor of a chain: a name, a bracket with its items, or anything else, and the power on it."""

    items: tuple[Node, ...]
    span: Span
    bracket: str = ""
    word: str = ""
    """How the user spelled a name. Empty for a quoted name, which is never a function or a constant."""
    exponent: Node | None = None


class Chains:
    def __init__(self, speller: Speller, ambiguous: Callable[[Span, list[str]], FormulaError]) -> None:
        self._speller = speller
        self._ambiguous = ambiguous
        self.per_level: dict[str, Node] = {}
        self.arguments: list[str] = []
        """Of the left side: after `y(t) =`, `x(t)` is just x."""

    def resolve(self, links: list[Link], bound: Mapping[str, int]) -> list[Node]:
        if sum(bool(self.function(link)) and not link.bracket for link in links) > limits.NESTING:
            raise too_deep(links[0].span)
        factors: list[Node] = []
        pending = links[::-1]
        while pending:
            factors.append(self._next(pending, bound))
        return factors

    def function(self, link: Link) -> str | None:
        name = link.items[0].text if link.word else ""
        return function_name(name) or ("log" if stem(name) == "log" else None) if name else None

    def _next(self, pending: list[Link], bound: Mapping[str, int]) -> Node:
        link = pending.pop()
        following = pending[-1] if pending else None
        function = self.function(link)
        if function and not (self._speller.is_known(link.items[0].text) and not (following and following.bracket)):
            return self._call(function, link, pending, bound)
        if following and following.bracket and not link.bracket and link.exponent is None:
            if link.items[0].text in INDICATORS and following.items and following.items[0].kind == "compare":
                return self._next(pending, bound)
            if link.items[0].kind == "name" and (applied := self._before_bracket(link, following)):
                pending[-1] = replace(following, items=(applied,), bracket="", span=applied.span)
                return self._next(pending, bound)
        return self._raised(self._single(link), link)

    def _single(self, link: Link) -> Node:
        if not link.items:
            raise FormulaError("These brackets are empty.", "Fill them or remove them.", span=link.span)
        if len(link.items) > 1:
            raise stray_comma(link.span)
        node = link.items[0]
        constant = node.text == "pi" or link.word in ("Pi", "PI") or (node.text == "e" and link.exponent is not None)
        if link.word and constant and not self._speller.is_known(node.text):
            return replace(node, kind="constant", text=node.text.lower())
        return node

    @staticmethod
    def _raised(node: Node, link: Link) -> Node:
        return join("pow", [node, link.exponent]) if link.exponent else node

    def _before_bracket(self, link: Link, bracket: Link) -> Node | None:
        """What a name and the bracket after it make together; None where they only multiply."""
        node, span = link.items[0], (link.span[0], bracket.span[1])
        name, only = node.text, bracket.items[0] if len(bracket.items) == 1 else None
        if name.lower() == "pi" and not bracket.items:
            return Node("constant", span, "pi")
        touching = link.span[1] == bracket.span[0] and bracket.bracket != "{"
        if touching and only and only.kind == "number" and only.text.isdigit() and name != "pi":
            return Node("name", span, name + only.text)  # p[0], and MATLAB's p(1)
        if touching and only and bracket.bracket == "[":
            if only.kind == "name" and only.text == self._speller.observation:
                return node
            if only.kind == "name" and (stem(only.text) not in VARIABLE_STEMS or self._speller.is_known(only.text)):
                if self.per_level.setdefault(name, only).text != only.text:
                    raise FormulaError(f"{name} varies by two columns.", "Give each its own parameter.", span=span)
                return node
        if not link.word or self._speller.is_known(name) or bracket.bracket == "{":
            return None
        if name in ("C", "factor", "as.factor") and only and only.kind == "name" and self._speller.stars:
            hint = f"For a value at each level, write b[{only.text}]. To multiply, write {name}*{only.text}."
            raise FormulaError(f"Unknown function {name}.", hint, span=link.span)
        if name == "Phi" and only:
            return Node("call", span, "pnorm", (only,))
        if name in SQUASHING and only and only.kind == "add" and VARIABLE_STEMS & set(map(stem, only.names())):
            raise self._ambiguous(span, ["logistic(...)", f"{name}*(...)"])
        signal = stem(name) in VARIABLE_STEMS | ERROR_NAMES
        if signal and self.arguments and [item.text for item in bracket.items] == self.arguments:
            return node
        basis_function = stem(name) in ("phi", "psi") and is_indexed(name) and only and only.kind == "name"
        if bracket.items and (stem(name).rstrip("_") in ("f", "g", "h") or basis_function):
            return Node("unknown", span, name, bracket.items)
        conventional = len(stem(name)) == 1 or stem(name) in GREEK_NAMES or is_constant(name)
        repeated = self._speller.occurrences(link.word) > 1 and not get_close_matches(name, BY_NAME, 1)
        gamma_function = name == "Gamma" or (link.word == "gamma" and self._speller.stars)
        if (conventional or repeated) and not gamma_function:
            return None
        close = get_close_matches(name.lower(), BY_NAME, 1, 0.65)
        hint = f"Did you mean {close[0]}? " if close else ""
        raise FormulaError(f"Unknown function {name}.", f"{hint}To multiply, write {name}*(...).", span=link.span)

    def _call(self, function: str, link: Link, pending: list[Link], bound: Mapping[str, int]) -> Node:
        name, outer = link.items[0].text, link.exponent
        if not pending:
            hint = f"Write {name}(x), or `{name}` in backticks for a name."
            raise FormulaError(f"{name} needs an argument.", hint, span=link.span)
        self._refuse_two_readings(link, pending[-1])
        if outer and outer.kind == "neg" and outer.args[0].text == "1" and function in INVERSES:
            function, outer = INVERSES[function], None
        if link.word == r"\sqrt" and pending[-1].bracket == "[" and len(pending) > 1:
            degree, radicand = self._single(pending.pop()), pending.pop()
            return self._raised(join("pow", [self._single(radicand), wrap("inv", degree)]), radicand)
        last = pending.pop() if pending[-1].bracket else None
        args = last.items if last else (self._bare_argument(link, pending, bound),)
        span = (link.span[0], last.span[1] if last else args[0].span[1])
        if function == "log" and is_indexed(name):
            args += (Node("number", link.span, name.removeprefix("log").lstrip("_")),)
        elif function == "log" and last and last.bracket == "[":
            args = args[::-1]  # Mathematica's Log[base, x]
        call = _applied(function, args, span)
        if outer:
            call = Node("pow", span, args=(call, outer))
        return self._raised(call, last) if last else call

    def _refuse_two_readings(self, link: Link, argument: Link) -> None:
        name, speller = link.items[0].text, self._speller
        if name == "LOG" and len(argument.items) == 1:
            raise FormulaError(
                "LOG is base 10 in a spreadsheet and natural elsewhere.", "Write LOG10 or LN.", span=link.span
            )
        plain_letters = not (speller.stars or speller.indexed or speller.occurrences("a"))
        if link.word in INVERSES.values() and plain_letters:
            raise self._ambiguous(link.span, [f"a*{name[1:]}", f"arc{name[1:]}"])

    def _bare_argument(self, link: Link, pending: list[Link], bound: Mapping[str, int]) -> Node:
        """`sin 2x cos x`: an argument without brackets runs to the next function. A root sign takes one factor."""
        factors = [self._next(pending, bound)]
        while pending and not self.function(pending[-1]):
            if link.word.startswith("\\") and link.items[0].text in ("sqrt", "cbrt"):
                hint = "Put brackets around what is under the root."
                raise FormulaError("How far does this root reach?", hint, span=(link.span[0], pending[0].span[1]))
            factors.append(self._next(pending, bound))
        return join("mul", factors)


def _applied(function: str, args: tuple[Node, ...], span: Span) -> Node:
    if function == "log" and len(args) == 2:
        top, bottom = (Node("call", span, "log", (arg,)) for arg in args)
        return Node("mul", span, args=(top, wrap("inv", bottom)))
    arity = BY_NAME[function].arity
    if len(args) != arity and not (arity is None and len(args) > 1):
        wanted = {1: "one argument", 2: "two arguments", 3: "three arguments", None: "two or more arguments"}[arity]
        raise FormulaError(f"{function} takes {wanted}, not {len(args)}.", "Check its commas and brackets.", span=span)
    return Node("pow", span, args=args) if function in ("pow", "power") else Node("call", span, function, args)

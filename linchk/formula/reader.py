"""The parse tree to the tree of meaning: operators, sums over an index, and chains split into links."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from linchk.errors import FormulaError
from linchk.formula import limits
from linchk.formula.chains import Chains, Link
from linchk.formula.conventions import GREEK, is_coefficient
from linchk.formula.exponents import base_and_exponent, with_calls_in_exponents
from linchk.formula.names import Speller
from linchk.formula.series import fill_in, too_many_terms
from linchk.formula.syntax import Syntax, rule
from linchk.formula.tree import Kind, Node, Span, join, wrap

Bound = Mapping[str, int]
"""The value of each index of the sums that enclose a term."""

OPERATORS = {"=": "==", "<>": "!=", "\\le": "<=", "\\ge": ">=", "\\ne": "!=", "\\lt": "<", "\\gt": ">"}
SCHEMATIC_TERMS = 3
REMARK = re.compile(r"(?<=\s)\(([A-Za-z][a-z]{3,}(?:[ -][A-Za-z]+)*)\)\s*$")
EQUATION_NUMBER = re.compile(r"(?<=\s)\(\d+(\.\d+)?[a-z]?\)\s*$")


class Reader:
    def __init__(self, text: str, syntax: Syntax, known: Collection[str]) -> None:
        self._text = text
        self._nodes = 0
        self.speller = Speller(syntax, known)
        self.chains = Chains(self.speller, self._ambiguous)
        self.open_counts: dict[str, int] = {}
        """Letters that stand for a number of terms, with the value taken for each."""

    def read(self, syntax: Syntax, bound: Bound) -> Node:
        parts = syntax.parts
        if syntax.kind == "sum":
            return self._sum(syntax, bound)
        if syntax.kind == "comparison":
            if re.search(r"\d{4}-\d\d-\d\d", self._source(syntax.span)):
                hint = "Compare with a number of days since the column's first date, or add a column for it."
                raise FormulaError("A formula cannot hold a date.", hint, span=syntax.span)
            sides = [self.read(part, bound) for part in parts[::2]]
            operators = [OPERATORS.get(part.text.rstrip("q"), part.text) for part in parts[1::2]]
            if not set(operators) <= {"==", *OPERATORS.values()}:
                raise FormulaError("This is not a comparison.", "Use one of < <= > >= == !=.", span=syntax.span)
            pairs = zip(operators, sides, sides[1:], strict=False)
            return join("mul", [Node("compare", syntax.span, operator, (a, b)) for operator, a, b in pairs])
        if syntax.kind == "stacked":
            return join("mul", [self.read(parts[0], bound), wrap("inv", self.read(parts[1], bound))])
        if syntax.kind == "bounds":
            raise FormulaError("A range belongs in a sum.", "Write sum(b_k*x^k, k=0..3).", span=syntax.span)
        return self._product(parts if syntax.kind == "product" else [syntax], bound)

    def _source(self, span: Span) -> str:
        return self._text[span[0] : span[1]]

    def _ambiguous(self, span: Span, readings: list[str]) -> FormulaError:
        return FormulaError(f"{self._source(span)} has two readings.", f"Write {' or '.join(readings)}.", span=span)

    def _sum(self, syntax: Syntax, bound: Bound) -> Node:
        bound = self._bind_last_index(syntax.parts[::2], bound)
        terms = [self.read(syntax.parts[0], bound)]
        for sign, part in zip(syntax.parts[1::2], syntax.parts[2::2], strict=True):
            term = self.read(part, bound)
            terms.append(wrap("neg", term) if sign.text == "-" else term)
        terms = fill_in(terms)
        if len(terms) > limits.TERMS:
            raise too_many_terms(syntax.span)
        return join("add", [inner for term in terms for inner in term.terms()])

    def _bind_last_index(self, parts: Sequence[Syntax], bound: Bound) -> Bound:
        """In `b1*x1 + ... + bk*xk`, give k a value that makes at least three terms."""
        for position, part in enumerate(parts):
            if part.bare().kind != "DOTS":
                continue
            near = parts[max(0, position - 2) : position + 3]
            words = " ".join(word for syntax in near for word in syntax.words())
            for word, letter, less in re.findall(r"(\S+?)_?\{?([kmnpqdKMNP])(?:-(\d))?\}?(?= |$|[xXg])", words):
                if self.speller.whole(word) in self.speller.indexed and letter not in bound:
                    indices = map(int, re.findall(r"(?<![\d-])\d{1,4}", words))
                    value = max(SCHEMATIC_TERMS, max(indices, default=0) + 1) + int(less or 0)
                    return {**bound, letter: self.open_counts.setdefault(letter, value)}
        return bound

    def _product(self, parts: Sequence[Syntax], bound: Bound) -> Node:
        bound = self._bind_last_index([f for signed in parts[::2] for f in signed.parts[-1].parts], bound)
        factors: list[Node] = []
        negative = False
        for position in range(0, len(parts), 2):
            *signs, chain = parts[position].parts
            negative ^= sum(sign.text == "-" for sign in signs) % 2 == 1
            start = next((i for i, factor in enumerate(chain.parts) if _is_series(factor)), len(chain.parts))
            found = self.chains.resolve(self._links(chain.parts[:start], bound), bound)
            if start < len(chain.parts):
                found.append(self._series_sign(chain.parts[start:], parts[position + 1 :], bound))
            if position and parts[position - 1].kind == "OVER":
                self._refuse_open_divisor(parts[position - 2], chain, found)
                found[0] = wrap("inv", found[0])
            factors += found
            if start < len(chain.parts):
                break
        if len(factors) > 1:
            factors = fill_in(factors)
        product = join("mul", factors)
        return wrap("neg", product) if negative else product

    def _refuse_open_divisor(self, numerator: Syntax, chain: Syntax, factors: list[Node]) -> None:
        if len(factors) == 1:
            return
        spaced = self._source((factors[0].span[1], factors[1].span[0])).isspace()
        if spaced and factors[0].kind == "number" and numerator.bare().kind == "NUMBER":
            return  # 1/2 a t^2
        top = self._source(numerator.span)
        first, rest = self._source(chain.span), "..."
        if all(factor.text and not factor.args for factor in factors):
            first, rest = factors[0].text, "*".join(factor.text for factor in factors[1:])
            readings = [f"{top}/({first}*{rest})", f"({top}/{first})*{rest}"]
        else:
            readings = [f"{top}/({first})", "put * after the divisor"]
        raise self._ambiguous((numerator.span[0], chain.span[1]), readings)

    def _links(self, factors: Sequence[Syntax], bound: Bound) -> list[Link]:
        links: list[Link] = []
        factors = with_calls_in_exponents(factors)
        for position, factor in enumerate(factors):
            self._nodes += 1
            if self._nodes > limits.NODES:
                raise too_many_terms(factor.span)
            previous, following = factors[position - 1] if position else None, factors[position + 1 : position + 2]
            if (
                previous
                and previous.text.lower() in ("sum", "prod")
                and (series := self._series_call(previous, factor, bound))
            ):
                links[-1] = Link((series,), series.span)
                continue
            if links and not self.chains.function(links[-1]):
                if EQUATION_NUMBER.match(self._text, factor.span[0]):
                    continue
                self._refuse_remark(factor.span)
            after_operand = previous and previous.kind in ("NUMBER", "NAME")
            base, exponent = base_and_exponent(factor)
            scaled = bool(links) and is_coefficient(links[-1].items[0].text if links[-1].word else "")
            new = self._base(base, bound, raised=exponent is not None, scaled=scaled)
            if exponent is not None:
                new[-1] = replace(new[-1], exponent=self._exponent(new[-1], exponent, following, bound))
            elif factor.kind == "NUMBER" and after_operand and not self.chains.function(links[-1]):
                hint = "Put * between factors, and write a number with one point and no spaces."
                raise FormulaError("An operator is missing before this number.", hint, span=factor.span)
            links += new
        return links

    def _refuse_remark(self, span: Span) -> None:
        """`b0 + b1 (price)` multiplies, but `a + b*x (linear)` may not."""
        match = REMARK.match(self._text, span[0])
        if match and not self.speller.is_known(match[1]) and (self.speller.stars or self.speller.has_variable):
            hint = "Remove a remark, or put # before it. Put * before a factor."
            raise FormulaError(f"Is ({match[1]}) a remark or a factor?", hint, span=span)

    def _base(self, syntax: Syntax, bound: Bound, *, raised: bool, scaled: bool) -> list[Link]:
        span, parts = syntax.span, syntax.parts
        match syntax.kind:
            case "NAME":
                names = [syntax.text]
                if syntax.text.lower() not in ("sum", "prod"):
                    names = self.speller.split(syntax.text, span, bound, raised=raised, scaled=scaled)
                return [
                    Link((Node("number", span, str(bound[name])),), span)
                    if name in bound
                    else Link((Node("name", span, name),), span, word=syntax.text if len(names) == 1 else f" {name}")
                    for name in names
                ]
            case "TEXT":
                name = syntax.text.partition("{")[2][:-1].strip().replace("\\_", "_")
                return [Link((Node("name", span, name or " "),), span, word=name or " ")]
            case "group":
                return [Link(tuple(self.read(item, bound) for item in parts[1:-1:2]), span, parts[0].text)]
            case "indexed":
                return self._indexed(syntax, bound, raised)
        return [Link((self._atom(syntax, bound),), span)]

    def _atom(self, syntax: Syntax, bound: Bound) -> Node:
        span, parts = syntax.span, syntax.parts
        match syntax.kind:
            case "NUMBER":
                return Node("number", span, syntax.text)
            case "QUOTED":
                return Node("name", span, syntax.text[1:-1].replace("``", "`"))
            case "MEAN":
                return Node("name", span, re.findall("[a-zA-Z]", syntax.text)[-1] + "_bar")
            case "INNER_PRODUCT":
                return self._inner_product(syntax)
            case "DOTS":
                return Node("dots", span)
            case "absolute":
                return Node("call", span, "abs", (self.read(parts[1], bound),))
            case "fraction":
                top, bottom = (self._factor(part, bound) for part in parts[1:])
            case "SHORT_FRACTION":
                top, bottom = (Node("number" if c.isdigit() else "name", span, c) for c in syntax.text[-2:])
            case _:
                raise FormulaError("This sum is out of place.", "Put it in brackets with its terms.", span=span)
        return Node("mul", span, args=(top, wrap("inv", bottom)))

    def _inner_product(self, syntax: Syntax) -> Node:
        """w^T x, for some number of inputs."""
        weight = re.findall(r"theta|beta|[wθβ]", syntax.text)[0]
        stems = GREEK.get(weight, weight), "X" if "X" in syntax.text else "x"
        indices = range(1, self.open_counts.setdefault("n", SCHEMATIC_TERMS) + 1)
        return join("add", [join("mul", [Node("name", syntax.span, f"{s}{i}") for s in stems]) for i in indices])

    def _factor(self, syntax: Syntax, bound: Bound) -> Node:
        return join("mul", self.chains.resolve(self._links([syntax], bound), bound))

    def _indexed(self, syntax: Syntax, bound: Bound, raised: bool) -> list[Link]:
        base, index = syntax.parts[0].bare(), syntax.parts[1].text
        if index in ("_+", "_{+}"):
            return [Link((Node("call", syntax.span, "relu", (self._factor(syntax.parts[0], bound),)),), syntax.span)]
        if base.kind == "NAME":
            braced = index if "{" in index else f"_{{{index[1:]}}}"
            return self._base(Syntax("NAME", syntax.span, base.text + braced), bound, raised=raised, scaled=False)
        if base.kind == "TEXT":
            (link,) = self._base(base, bound, raised=raised, scaled=False)
            name = link.word + self.speller.index(index[1:], bound)
            return [Link((Node("name", syntax.span, name),), syntax.span, word=name)]
        raise FormulaError("Only a name takes a subscript.", "Write it as in b_1.", span=syntax.parts[1].span)

    def _exponent(self, base: Link, syntax: Syntax, following: Sequence[Syntax], bound: Bound) -> Node:
        *signs, factor = syntax.parts
        nodes = self.chains.resolve(links := self._links([factor], bound), bound)
        sign = "-" * (sum(sign.text == "-" for sign in signs) % 2)
        runs_on = bool(following) and not links[0].bracket and following[0].bare().kind != "DOTS"
        touches = runs_on and following[0].span[0] == factor.span[1] and not following[0].text.startswith("\\")
        exponential = base.word.strip() == "e" or (base.items and base.items[0].kind == "number")
        if len(nodes) > 1 or (runs_on and exponential and (sign or touches)):
            pieces = [node.text or "..." for node in nodes] + [self._source(f.span) for f in following if runs_on]
            head = base.items[0].text if base.items and base.items[0].text else "(...)"
            readings = [f"{head}^({sign}{'*'.join(pieces)})", f"{head}^({sign}{pieces[0]})*{'*'.join(pieces[1:])}"]
            readings = ["the whole exponent in brackets", "* after it"] if "..." in "".join(pieces) else readings
            raise self._ambiguous((base.span[0], (following[0] if runs_on else factor).span[1]), readings)
        return wrap("neg", nodes[0]) if sign else nodes[0]

    def _series_call(self, name: Syntax, group: Syntax, bound: Bound) -> Node | None:
        """sum(b_k*x^k, k=0..3)"""
        if group.kind != "group":
            return None
        if len(group.parts) != 5 or group.parts[3].kind != "bounds":
            raise FormulaError(f"{name.text} needs a range.", "Write sum(b_k*x^k, k=0..3).", span=group.span)
        letter, _, first, last = (part.bare().text for part in group.parts[3].parts)
        return self._series(name.text.lower(), group.parts[1], (letter, first, last), group.span, bound)

    def _series_sign(self, factors: Sequence[Syntax], rest: Sequence[Syntax], bound: Bound) -> Node:
        r"""\sum_{k=1}^{3}, which reaches to the end of its term."""
        base, exponent = base_and_exponent(factors[0])
        if base.kind != "indexed" or len(factors) == 1:
            hint = r"Give it an index and a term, as in \sum_{j=1}^{3} b_j x_j."
            raise FormulaError("This sum is incomplete.", hint, span=factors[0].span)
        letter, _, first = re.sub(r"[_{} ]", "", base.parts[1].text).partition("=")
        last = re.sub(r"[{} ]", "", "".join(t.text for t in exponent.walk())) if exponent else "n"
        body = rule("product", [rule("signed", [rule("chain", list(factors[1:]))]), *rest])
        return self._series(base.parts[0].text[1:], body, (letter, first or "1", last), factors[0].span, bound)

    def _series(self, name: str, body: Syntax, counting: tuple[str, str, str], span: Span, bound: Bound) -> Node:
        letter, first, last = counting

        def value(text: str, start: int) -> int:
            if text.isascii() and text.isdigit():
                return int(text[:12])
            if not (match := re.fullmatch(r"([A-Za-z])([+-]\d)?", text)):
                raise FormulaError("A sum runs between whole numbers.", "Write a range such as k=0..3.", span=span)
            shift = int(match[2] or 0)
            if match[1] in bound:
                return bound[match[1]] + shift
            return self.open_counts.setdefault(match[1], start + SCHEMATIC_TERMS - 1 - shift) + shift

        start = value(first, 0)
        indices = range(start, value(last, start) + 1)
        if not re.fullmatch("[A-Za-z]", letter) or not (indices or bound):
            raise FormulaError("This sum has no terms.", "Count one letter upwards, as in k=0..3.", span=span)
        if len(indices) > limits.TERMS or len(bound) > 3:
            raise too_many_terms(span)
        kind: Kind = "add" if name == "sum" else "mul"
        terms = [self.read(body, {**bound, letter: index}) for index in indices]
        return join(kind, terms or [Node("number", span, "0" if kind == "add" else "1")])


def _is_series(factor: Syntax) -> bool:
    while factor.kind in ("power", "indexed"):
        factor = factor.parts[0]
    return factor.kind == "SERIES"

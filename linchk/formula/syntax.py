"""Text to a parse tree whose spans point into the text as the user gave it."""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator
from importlib import resources

import lark

from linchk.errors import FormulaError
from linchk.formula import limits
from linchk.formula.tree import Span

RESPELLED = {
    **dict.fromkeys("−–—‐‑", "-"),
    **dict.fromkeys("∗⋅∙•⨯✕", "·"),
    **dict.fromkeys("÷⁄∕", "/"),
    **dict.fromkeys("≈≃≅≡", "="),
    **dict.fromkeys("…⋯", "..."),
    **dict.fromkeys("∑Σ", r"\sum"),
    **dict.fromkeys("\u0302\u200b\u2060\ufeff", ""),
    **dict.fromkeys("\u2061\u2062", " "),
    **{"∼": "~", "∣": "|", "≤": "<=", "≥": ">=", "≠": "!=", "ŷ": "y", "Ŷ": "Y", "∆": "Δ", "∞": "inf"},
    **{"√": r"\sqrt ", "∛": r"\cbrt ", "∏": r"\prod", "〖": "{", "〗": "}"},
}
SCRIPTS = {"<super>": "^{", "<sub>": "_{"}
CLOSERS = {"(": ")", "[": "]", "{": "}", r"\{": r"\}"}
ENDS_OPERAND = {
    "NUMBER",
    "NAME",
    "QUOTED",
    "TEXT",
    "INDEX",
    "SHORT_FRACTION",
    "INNER_PRODUCT",
    "MEAN",
    "CLOSE",
    "CLOSE_BAR",
}
EXAMPLE = "Write a model such as y = b0 + b1*x."


class Syntax:
    """A rule of the grammar with its parts, or a token."""

    __slots__ = ("depth", "kind", "parts", "span", "text")

    def __init__(self, kind: str, span: Span, text: str = "", parts: tuple["Syntax", ...] = ()) -> None:
        self.kind, self.span, self.text, self.parts = kind, span, text, parts
        self.depth: int = max((part.depth for part in parts), default=0) + (kind in ("group", "absolute", "power"))

    def walk(self) -> Iterator["Syntax"]:
        stack = [self]
        while stack:
            syntax = stack.pop()
            yield syntax
            stack.extend(reversed(syntax.parts))

    def words(self) -> list[str]:
        """Its names, each with a subscript that stands apart from it, as in `\\beta _{0}`."""
        tokens = (part for part in self.walk() if part.kind in ("NAME", "INDEX"))
        return "".join(" " * (token.kind == "NAME") + token.text.replace(" ", "") for token in tokens).split()

    def bare(self) -> "Syntax":
        """What is left inside rules that hold one thing, and inside LaTeX's invisible braces."""
        if len(self.parts) == 1:
            return self.parts[0].bare()
        return self.parts[1].bare() if self.bracket == "{" and len(self.parts) == 3 else self

    @property
    def bracket(self) -> str:
        return self.parts[0].text if self.kind == "group" else ""


def rule(kind: str, parts: list[Syntax]) -> Syntax:
    return Syntax(kind, (parts[0].span[0], parts[-1].span[1]), parts=tuple(parts))


@functools.cache
def parser() -> lark.Lark:
    grammar = resources.files("linchk_grammar").joinpath("formula.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer="basic", postlex=_Brackets(), maybe_placeholders=False)


def parse(text: str) -> Syntax:
    if len(text) > limits.CHARACTERS:
        raise FormulaError(f"The formula is longer than {limits.CHARACTERS:,} characters.", "Shorten it with sum(...).")
    spelled, origin = _respell(text)

    def place(span: Span) -> Span:
        return origin[span[0]], origin[max(span[0], span[1] - 1)] + 1

    def convert(tree: lark.Tree[lark.Token] | lark.Token, depth: int) -> Syntax:
        if isinstance(tree, lark.Token):
            return Syntax(tree.type, place(_span(tree)), tree.value)
        if depth > 7 * limits.NESTING:
            raise too_deep(None)
        syntax = rule(str(tree.data), [convert(child, depth + 1) for child in tree.children])
        if syntax.depth > limits.NESTING:
            raise too_deep(syntax.span)
        return syntax

    try:
        tree = parser().parse(spelled)
    except lark.UnexpectedCharacters as error:
        start = error.pos_in_stream or 0
        raise _stray_character(error.char, place((start, start + 1))) from None
    except lark.UnexpectedToken as error:
        raise _stray_token(error.token, spelled, place(_span(error.token))) from None
    except FormulaError as error:
        error.span = error.span and place(error.span)
        raise
    return convert(tree, 0)


def too_deep(span: Span | None) -> FormulaError:
    return FormulaError(f"The formula nests more than {limits.NESTING} deep.", "Multiply some of it out.", span=span)


def _span(token: lark.Token) -> Span:
    return token.start_pos or 0, token.end_pos or 0


def _respell(text: str) -> tuple[str, list[int]]:
    """Unicode mathematics as LaTeX, with the position that each character came from."""
    if text.isascii():
        return text, list(range(len(text) + 1))
    quoted = list(itertools.accumulate((character == "`" for character in text), lambda a, b: a != b))

    # No word begins with ß, so there it was typed for β.
    meant = re.sub(r"(?<![^\W\d])ß", "β", text)

    def script(index: int) -> str:
        return "" if quoted[index] else SCRIPTS.get(unicodedata.decomposition(text[index]).partition(" ")[0], "")

    pieces: list[tuple[str, int]] = []
    for opener, run in itertools.groupby(range(len(text)), script):
        indices = list(run)
        pieces.append((opener, indices[0]))
        pieces += [(text[i] if quoted[i] else _respell_character(meant[i]), i) for i in indices]
        pieces.append(("}" if opener else "", indices[-1]))
    return "".join(piece for piece, _ in pieces), [i for piece, i in pieces for _ in piece] + [len(text)]


def _respell_character(character: str) -> str:
    plain = unicodedata.normalize("NFKC", character)
    if unicodedata.decomposition(character).startswith("<fraction>"):
        return r"\frac{" + plain.replace("⁄", "}{") + "}"
    return RESPELLED.get(character, RESPELLED.get(plain, plain))


class _Brackets(lark.lark.PostLex):
    """Matches brackets, for plainer errors than the parser's, and tells an opening bar from a closing one."""

    always_accept = ("BAR",)

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        tokens = list(stream)
        opened: list[lark.Token] = []
        first_closed_by = None
        for previous, token in zip([None, *tokens], tokens, strict=False):
            if token.type == "BAR":
                closes = opened and opened[-1].type == "OPEN_BAR" and previous and previous.type in ENDS_OPERAND
                token.type = "CLOSE_BAR" if closes else "OPEN_BAR"
            if token.type in ("OPEN", "OPEN_BAR"):
                opened.append(token)
            elif token.type == "CLOSE_BAR":
                opened.pop()
            elif token.type == "CLOSE":
                opener = self._close(token, opened)
                first_closed_by = token if opener is tokens[0] else first_closed_by
        if opened:
            closer = CLOSERS.get(opened[-1], "|")
            raise FormulaError(f"This {opened[-1]} is never closed.", f"Add the {closer}.", span=_span(opened[-1]))
        # Brackets around everything, as in Wikipedia's {\displaystyle y=ax}, would turn the equation into an indicator.
        last = next((token for token in reversed(tokens) if token.type not in ("STOP", "COMMA", "SEMICOLON")), None)
        enclosed = last is first_closed_by and any(token.type == "EQUALS" for token in tokens)
        return (token for token in tokens[enclosed:] if not (enclosed and token is last))

    @staticmethod
    def _close(token: lark.Token, opened: list[lark.Token]) -> lark.Token:
        if opened and opened[-1].type == "OPEN_BAR":
            opened.pop().type = "GIVEN"
        if not opened:
            raise FormulaError(f"This {token} closes nothing.", "Remove it, or open the bracket.", span=_span(token))
        opener = opened.pop()
        if (closer := CLOSERS.get(opener, "|")) != token:
            raise FormulaError(f"This {opener} is closed by {token}.", f"Close it with {closer}.", span=_span(opener))
        return opener


def _stray_character(character: str, span: Span) -> FormulaError:
    hint = "Put a name that has such characters in backticks, as in `height (cm)`. " + EXAMPLE
    if character == "`":
        return FormulaError("This ` is never closed.", "Put a backtick on each side of the name.", span=span)
    if character in "\"'":
        hint = "Put a name in backticks. For a text column, b*group gives each level its coefficient."
    if character == "_":
        return FormulaError("This subscript is empty.", "Write it as in b_0 or b_{10}.", span=span)
    return FormulaError(f"The character {character} has no meaning in a formula.", hint, span=span)


def _stray_token(token: lark.Token, spelled: str, span: Span) -> FormulaError:
    before = spelled[: _span(token)[0]]
    if token.type == "$END":
        if not _span(token)[1]:
            return FormulaError("The formula is empty.", EXAMPLE)
        hint = r"\frac takes two arguments, as in \frac{a}{b}." if "frac" in spelled else "Finish the last term."
        return FormulaError("The formula ends too soon.", hint, span=span)
    if token.type == "COMPARE":
        hint = "A model has = between its sides. For an indicator, put the comparison in brackets: (x > 5)."
        return FormulaError("This is an inequality, not a model.", hint, span=span)
    if re.search(r",\s*$", before):
        return stray_comma((span[0] - 1, span[1]))
    return FormulaError(
        f"Did not expect {token} here.", "A name, a number or a bracket is missing before it.", span=span
    )


def stray_comma(span: Span) -> FormulaError:
    hint = "Write decimals with a point (1.5), thousands without a mark, and one model at a time."
    return FormulaError("A comma only separates a function's arguments.", hint, span=span)

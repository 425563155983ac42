"""Recognise an R model formula, whose coefficients are implicit, and show how linchk spells it."""

import itertools
import re
from collections.abc import Collection

from linchk.errors import FormulaError
from linchk.formula.columns import without_unit
from linchk.formula.conventions import fold, looks_like_parameter

WORD = re.compile(r"`[^`]+`|\\?[^\W\d][\w.]*+(?!\s*\()")
TOP_LEVEL = r"(?![^()]*\))"


def refuse_r_formula(text: str, header: Collection[str] | None) -> None:
    left, tilde, right = text.partition("~")
    words = [word.strip("`") for word in WORD.findall(right)]
    if not tilde or "=" in left or len(text) > 2_000:
        return
    if header is not None:
        if not {fold(word) for word in words} <= {
            fold(name) for column in header for name in (column, without_unit(column))
        }:
            return
    elif any(looks_like_parameter(word) or re.match(r"\\|[a-dkm]\d*[xt]|[α-ω]", word) for word in words) or re.search(
        r"exp\(|/", re.sub(r"I\([^()]*\)", "", right)
    ):
        return
    terms = [
        term for written in re.split(rf"\+{TOP_LEVEL}", re.sub(r"-\s*1\s*$", "", right)) for term in _terms(written)
    ]
    spelled = [f"b{index}*{term}" for index, term in enumerate(dict.fromkeys(terms), 1)]
    if not re.search(r"-\s*1\s*$|(^|\+)\s*0\s*(\+|$)", right):
        spelled.insert(0, "b0")
    hint = f"In linchk every coefficient is written: {left.strip() or 'y'} = {' + '.join(spelled) or 'b0'}"
    if factor := re.search(r"\b(?:C|factor)\(([^()]+)\)", right):
        hint += (
            f"\nA text column is a category. If {factor[1]} holds numbers, write b[{factor[1]}] for a value a level."
        )
    raise FormulaError("This is an R formula.", hint, span=(len(left), len(left) + 1))


def _terms(written: str) -> list[str]:
    written = written.strip()
    if written in ("0", "1", ""):
        return []
    if written == ".":
        return ["x1", "x2"]
    if polynomial := re.match(r"poly\(\s*([^,]+),\s*(?:degree\s*=\s*)?(\d)\b", written):
        return [polynomial[1], *(f"{polynomial[1]}^{power}" for power in range(2, int(polynomial[2]) + 1))]
    if crossed := re.fullmatch(r"\(([^()]+\+[^()]+)\)(?:\s*\^\s*(\d))?", written):
        return _interactions([part.strip() for part in crossed[1].split("+")], int(crossed[2] or 1))
    if nested := re.fullmatch(r"(\w+)\s*/\s*(\w+)", written):
        return [nested[1], f"{nested[1]}*{nested[2]}"]
    factors = [
        re.sub(r"^(?:I|C|factor|as\.factor)\(([^+-]*)\)$|^I(?=\()", r"\1", factor.strip()).replace(":", "*")
        for factor in re.split(rf"\*{TOP_LEVEL}", written)[:5]
    ]
    return _interactions(factors, len(factors))


def _interactions(factors: list[str], order: int) -> list[str]:
    return ["*".join(chosen) for size in range(order) for chosen in itertools.combinations(factors[:12], size + 1)]

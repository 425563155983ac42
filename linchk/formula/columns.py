"""Match names to a table's headers, so that a misspelt column never becomes a parameter."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches

from linchk.errors import FormulaError
from linchk.formula.conventions import GREEK_NAMES, fold, is_coefficient, is_constant, looks_like_parameter, stem
from linchk.formula.guessing import conventional_variables
from linchk.formula.tree import Node

LISTED = 12


def without_unit(column: str) -> str:
    return re.sub(r"(?<=\S)\s+[(\[][^()\[\]]*[)\]]$", "", column.strip())


def match_columns(names: Collection[str], header: Sequence[str], variables: Collection[str]) -> dict[str, str]:
    """`variables` are sure to be columns, and so may match loosely even if they look like parameters."""
    exact = {column.strip(): column for column in header} | {column: column for column in header}
    loose: dict[str, list[str]] = {}
    for column in header:
        if column.strip() not in names:
            loose.setdefault(fold(column), []).append(column)
    # "Dose (mg)" answers to dose, unless a column has that very name.
    named = set(loose)
    for column in header:
        if fold(without_unit(column)) not in named and column.strip() not in names:
            loose.setdefault(fold(without_unit(column)), []).append(column)
    matched = {}
    for name in names:
        candidates = loose.get(fold(name), [])
        if name in exact:
            matched[name] = exact[name]
        elif name in variables or not (looks_like_parameter(name) or name in set("ABCDK")):
            if len(set(candidates)) > 1:
                raise FormulaError(
                    f"{name} matches the columns {' and '.join(candidates)}.", "Spell one of them exactly."
                )
            matched |= dict.fromkeys([name] * len(candidates), *candidates[:1])
        elif candidates and without_unit(candidates[0]) != without_unit(candidates[0]).upper():
            matched[name] = candidates[0]
    return matched


def missing_column(name: str, header: Sequence[str], span: tuple[int, int] | None, otherwise: str = "") -> FormulaError:
    folded = {fold(column): column for column in header}
    close = get_close_matches(fold(name), folded, 1, 0.7) or [c for c in folded if c.startswith(f"{fold(name)} ")]
    listed = ", ".join(_quoted(column) for column in header[:LISTED]) + ", ..." * (len(header) > LISTED)
    hint = f"Did you mean {_quoted(folded[close[0]])}?" if close else f"Its columns are {listed}."
    return FormulaError(f"The table has no column {name}.", f"{hint} {otherwise}".strip(), span=span)


def _quoted(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def refuse_mistaken_roles(right: Node, names: Collection[str], matched: dict[str, str], header: Sequence[str]) -> None:
    """`names` that match no column are about to become parameters."""
    spans = right.names()
    parameters = {name for name in names if name not in matched}
    for term in right.terms():
        if parameters.isdisjoint(term.names()):
            for factor in term.factors():
                if factor.kind == "name" and factor.text in names and looks_like_parameter(factor.text):
                    hint = f"Say which, as in --parameters {','.join([*sorted(parameters), factor.text])}"
                    raise FormulaError(
                        f"Is {factor.text} a coefficient or the column of that name?", hint, span=factor.span
                    )

    expected = conventional_variables(right, names, matched) or set()
    unused = [fold(without_unit(column)) for column in header if column not in matched.values()]
    beside_parameter, elsewhere = set(), set()
    for factors in right.products():
        inside = [set(factor.names()) for factor in factors]
        scaled = [f.text for f in factors if f.kind == "name" and f.text in parameters]
        for factor, held in zip(factors, inside, strict=True):
            others = [name for name in scaled if name != factor.text]
            lone = all(group <= parameters for group in inside) or any(map(is_coefficient, others))
            if len(held) == 1 and others and lone:
                beside_parameter |= held
            elif factor.kind == "name":
                elsewhere |= held
    for name in (name for name in names if name in parameters):
        word = len(name) > 2 and stem(name) not in GREEK_NAMES and not (is_constant(name) or is_coefficient(name))
        conventional = name in expected and (
            name in beside_parameter or stem(name) in "xX" or matched.keys().isdisjoint(names)
        )
        misspelt = sum(map(str.isalpha, name)) >= 4 and any(_one_slip(fold(name), column) for column in unused)
        if conventional or misspelt or (word and name in beside_parameter - elsewhere) or " " in name:
            raise missing_column(
                name, header, spans[name], f"If {name} is a parameter, list the parameters with --parameters."
            )


def _one_slip(a: str, b: str) -> bool:
    """One letter changed, added or dropped, or two neighbours swapped."""
    start = next((i for i, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))
    a, b = a[start:], b[start:]
    return a[1:] in (b[1:], b) or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])

"""Numbers as people write them: with a decimal point or comma, thousands marks, and a unit or currency sign."""

from collections.abc import Iterable

import polars as pl

GAP = " '’\u00a0\u202f\u2009"
CURRENCY = r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|kr\.?|Rs\.?)"
CELL = (
    rf"^(?P<open>\()?(?P<sign>[-+−–]?)\s*(?P<prefix>{CURRENCY}?)\s*(?P<inner_sign>[-−]?)"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,]|[{GAP}][0-9]{{3}})*)(?P<exponent>[eE][-+−]?[0-9]+)?"
    r"\s*(?P<suffix>(?:[\p{L}\p{Sc}%‰°/][\p{L}\p{Sc}%°/·^.²³ ]*[23]?)?)(?P<close>\))?$"
)


CLOCK = r"^([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"


def _grammar(mark: str) -> str:
    group = "," if mark == "." else "."
    whole = (
        rf"[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{GAP}][0-9]{{3}})+|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}}"
    )
    return rf"^(?:(?:{whole})(?:[{mark}][0-9]*)?|[{mark}][0-9]+)$"


def _digits(cells: pl.Series) -> pl.Series:
    return cells.str.extract_groups(CELL).struct.field("digits")


def decimal_mark(columns: Iterable[pl.Series]) -> str | None:
    """The mark that most unambiguous cells use. None if there are no such cells."""
    votes = 0
    for cells in columns:
        digits = _digits(cells)
        votes += int(digits.str.contains(_grammar(".")).sum()) - int(digits.str.contains(_grammar(",")).sum())
    return "." if votes > 0 else "," if votes < 0 else None


def two_readings(cells: pl.Series, point_is_doubtful: bool) -> int | None:
    """The first cell, such as 1,234, that depends on a decimal mark that nothing has settled."""
    digits = _digits(cells)
    # 799 beside 1.328 looks like whole numbers with a thousands mark, whatever separates the columns.
    doubtful = point_is_doubtful or bool(digits.str.contains("^[0-9]{3}$").any())
    found = digits.str.contains(rf"^[1-9][0-9]{{0,2}}[{',.' if doubtful else ','}][0-9]{{3}}$").arg_true()
    return int(found[0]) if len(found) else None


def read_numbers(cells: pl.Series, mark: str) -> tuple[pl.Series, pl.Series]:
    """Each cell's value and unit; both null where the cell is not a number."""
    digits, group = pl.col("digits"), "," if mark == "." else "."
    bare = digits.str.replace_all(f"[{group}{GAP}]", "").str.replace(",", ".", literal=True)
    size = (bare + pl.col("exponent").fill_null("").str.replace("−", "-")).cast(pl.Float64, strict=False)
    negative = (pl.col("sign") + pl.col("inner_sign")).str.contains("[-−–]") | pl.col("open").is_not_null()
    valid = digits.str.contains(_grammar(mark)) & (pl.col("open").is_null() == pl.col("close").is_null())
    parts = cells.str.extract_groups(CELL).struct.unnest()
    read = parts.select(
        value=pl.when(valid).then(pl.when(negative).then(-size).otherwise(size)),
        unit=pl.when(valid).then((pl.col("prefix") + pl.col("suffix")).str.strip_chars()),
    )
    if cells.str.contains(CLOCK).any():
        hours, minutes, seconds = cells.str.extract_groups(CLOCK).struct.unnest().cast(pl.Float64).get_columns()
        days = (3600 * hours + 60 * minutes + seconds) / 86_400
        read = read.select(
            value=pl.coalesce("value", days), unit=pl.when(days.is_null()).then("unit").otherwise(pl.lit("days"))
        )
    return read["value"], read["unit"]

"""Dates and times as days since 1970."""

from datetime import datetime, timedelta

import polars as pl

EPOCH = datetime(1970, 1, 1)
MICROSECONDS_A_DAY = 86_400e6
LOOKS_LIKE_DATE = (
    r"^(\d{4}[-/]\d\d?([-/]\d\d?|$)|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)\b"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d\d?, \d{4})"
)
DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
)
TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %H:%M:%S%.f%#z", " %I:%M:%S %p", " %I:%M %p")
FORMATS = (*DAYS, *(day.replace("%Y", "%y") for day in DAYS[2:]))


def read_dates(cells: pl.Series, day_format: str) -> pl.Series:
    """Null where the cell is not a date in this format."""
    text = cells.str.replace(r"(\d)T(\d)", "${1} ${2}").str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    # The parser would take 24 as the year 24.
    year = r"^\d{4}" if day_format.startswith("%Y") else r"[-/. ]\d{4}( |$)" if "%Y" in day_format else ""
    column = pl.when(pl.first().str.contains(year)).then(pl.first())
    readings = [
        column.str.to_datetime(day_format + time, strict=False, time_unit="us").dt.timestamp("us") for time in TIMES
    ]
    return text.to_frame().select(pl.coalesce(readings) / MICROSECONDS_A_DAY).to_series()


def best_formats(cells: pl.Series) -> list[str]:
    """The formats that read the most cells, without those that read them alike. More than one is an ambiguity."""
    distinct = cells.drop_nulls().unique(maintain_order=True).head(5_000)
    readings = {day_format: read_dates(distinct, day_format) for day_format in FORMATS}
    most = max(days.count() for days in readings.values())
    return list({tuple(days): day_format for day_format, days in readings.items() if days.count() == most}.values())


def iso(days: float) -> str:
    return (EPOCH + timedelta(days=days)).isoformat(sep=" ").removesuffix(" 00:00:00")


def from_iso(text: str) -> float:
    return (datetime.fromisoformat(text) - EPOCH) / timedelta(days=1)

"""Matplotlib figures in the house style. No global setting is touched, and no text is read as mathematics."""

import base64
import functools
import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from linchk.errors import LinchkError, import_extra, printable
from linchk.report.document import Picture

# Told apart by readers with any common colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#555555")
INK, FAINT = "#30343a", "#9aa1a9"
FORMATS = ("png", "svg", "pdf")


@functools.cache
def _figure_class() -> Any:
    class Figure(import_extra("matplotlib.figure", "plot").Figure):  # type: ignore[misc]
        def _repr_png_(self) -> bytes:
            return image(self, "png")

    return Figure


def new_figure(width: float, height: float, title: str = "") -> Any:
    figure = _figure_class()(figsize=(width, height), dpi=150, layout="constrained")
    if title:
        figure.suptitle(shortened(title, int(width * 11)), color=INK, parse_math=False)
    return figure


def shortened(text: str, most: int = 50) -> str:
    text = printable(text)
    return text if len(text) <= most else text[: most - 1] + "…"


def style(axes: Any, x: str, y: str, title: str = "") -> None:
    axes.set_xlabel(shortened(x), parse_math=False, color=INK)
    axes.set_ylabel(shortened(y), parse_math=False, color=INK)
    axes.set_title(shortened(title), parse_math=False, color=INK, fontsize="medium", loc="left")
    axes.tick_params(which="both", color=FAINT, labelcolor=INK, labelsize="small")
    for axis in (axis for axis in (axes.xaxis, axes.yaxis) if axis.get_scale() != "linear"):
        low, high = axis.get_view_interval()
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(lambda x, _, few=high < 50 * low: f"{x:g}" if few and f"{x:e}"[0] in "25" else "")
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)


def legend(axes: Any, entries: Sequence[tuple[Any, str]]) -> None:
    shown = axes.legend(
        [mark for mark, _ in entries], [shortened(text, 30) for _, text in entries], frameon=False, fontsize="small"
    )
    for text in shown.get_texts():
        text.set_parse_math(False)


def format_of(path: str | os.PathLike[str]) -> str:
    if (suffix := Path(path).suffix.lower().lstrip(".")) not in FORMATS:
        raise LinchkError(f"Cannot tell a format from the name {path}.", f"End it in one of .{', .'.join(FORMATS)}.")
    return suffix


def image(figure: Any, format: str) -> bytes:
    figure.savefig(stream := io.BytesIO(), format=format)
    return stream.getvalue()


def picture_of(draw: Callable[[], Any], description: str) -> list[Picture]:
    """No picture where Matplotlib is missing or the data are not at hand; the rest of a report stands without it."""
    try:
        return [Picture("data:image/png;base64," + base64.b64encode(image(draw(), "png")).decode(), description)]
    except LinchkError:
        return []

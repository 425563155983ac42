"""What the page asks for. Each job runs in a worker process, and takes and returns plain values."""

import contextlib
import io
from collections.abc import Callable
from typing import Any

import linchk
from linchk.formula import read_formula
from linchk.report.document import Document
from linchk.report.html import to_fragment

MOST_CELLS = 20_000_000
Reply = dict[str, Any]


def run(job: Callable[..., Reply], *arguments: Any) -> Reply:
    try:
        return job(*arguments)
    except linchk.LinchkError as error:
        return {"error": _described(error)}


def _described(error: linchk.LinchkError) -> Reply:
    return {"message": error.message, "hint": error.hint, "span": getattr(error, "span", None)}


def _fragment(document: Document) -> str:
    """Without the formula, which the page already shows."""
    return to_fragment(Document(document.title, document.blocks[1:]))


def check(formula: str, parameters: list[str] | None) -> Reply:
    try:
        analysis = linchk.analyze(formula, parameters=parameters)
    except linchk.FormulaError as error:
        # If only the roles are in doubt, the page can offer the names to choose from.
        with contextlib.suppress(linchk.FormulaError):
            names = read_formula(formula, variables=[]).parameters
            hint = "Click the names below that are parameters."
            return {
                "error": _described(error) | {"hint": hint},
                "names": names,
                "parameters": [p for p in parameters or () if p in names],
            }
        raise
    document, on_right = analysis.document(), analysis.model.sides[1].names()
    return {
        "names": [name for name in on_right if name != analysis.model.error],
        "parameters": analysis.parameters,
        "verdict": analysis.verdict.value,
        "model": to_fragment(Document("", document.blocks[:1])),
        "working": _fragment(document),
    }


def fit(formula: str, parameters: list[str] | None, sheet: str | None, table: bytes) -> Reply:
    reply: Reply = {}
    with contextlib.suppress(linchk.LinchkError):  # a model with no matrix can still be fitted
        reply["matrix"] = _fragment(_matrix(formula, parameters, sheet, table).document())
    try:
        result = linchk.fit(formula, io.BytesIO(table), parameters=parameters, sheet=sheet)
    except linchk.LinchkError as error:
        return reply | {"error": _described(error)}
    return reply | {
        "fit": _fragment(result.document(pictures=True, working=False)),
        "parameters": result.analysis.parameters,
    }


def _matrix(formula: str, parameters: list[str] | None, sheet: str | None, table: bytes) -> Any:
    from linchk.design.features import features_for
    from linchk.design.matrix import DesignMatrix

    features, rows = features_for(formula, io.BytesIO(table), parameters, None, None, sheet)
    if rows.count * len(features.columns) > MOST_CELLS:
        raise linchk.DataError(f"The matrix has over {MOST_CELLS:,} cells.", "Use linchk matrix on the command line.")
    return DesignMatrix(features, rows)


def matrix(formula: str, parameters: list[str] | None, sheet: str | None, table: bytes) -> Reply:
    from linchk.data.writing import write_csv

    design = _matrix(formula, parameters, sheet, table)
    write_csv(stream := io.BytesIO(), design.columns, [design.X])
    return {"file": stream.getvalue().decode()}


def report(formula: str, parameters: list[str] | None, sheet: str | None, table: bytes) -> Reply:
    return {"file": linchk.fit(formula, io.BytesIO(table), parameters=parameters, sheet=sheet).summary("html")}

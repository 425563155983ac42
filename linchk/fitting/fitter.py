"""Choose the route by the verdict, and put the result together."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from linchk.data import Rows, Table
from linchk.data.parallel import one_blas_thread
from linchk.design.binding import Design, analysis_for, as_data_error, bind, table_for
from linchk.design.domain import requirements
from linchk.design.program import derivative
from linchk.errors import DataError, FitError
from linchk.fitting import summary
from linchk.fitting.inference import Statistics
from linchk.fitting.linear_route import bounds_of, linear_route
from linchk.fitting.observations import Observations, Weighting
from linchk.fitting.options import Bounds, Constraints, Options, constraints
from linchk.fitting.plots import plot_fit, written
from linchk.fitting.prediction import Curve
from linchk.fitting.result import Fitted
from linchk.fitting.search_route import search_route
from linchk.fitting.target import LEVEL, Estimate, Target, target_of
from linchk.formula import Names
from linchk.formula.columns import match_columns, missing_column
from linchk.report import Reportable
from linchk.report.document import Document, Heading
from linchk.report.figures import picture_of
from linchk.report.maths import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Fitted, Reportable):
    """Estimates with their statistics. It predicts, plots, and saves itself."""

    def summary(self, format: str = "text") -> str:
        """The report, as text, markdown, latex, html or json."""
        return self.render(format)

    def document(self, *, pictures: bool = False, working: bool = True) -> Document:
        blocks = list(summary.blocks(self))
        if pictures:
            # The full report also has the plot, after the estimates, and the working.
            blocks[4:4] = picture_of(self.plot, "The data and the fitted model")
            blocks += [Heading("The model"), *self.analysis.document().blocks[1:]] if working else []
        return Document(plain(self.analysis.model.written), blocks)

    def to_dict(self) -> dict[str, Any]:
        return summary.as_dict(self)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """A Matplotlib figure of the fit, also written to `path` if one is given."""
        return cast("Figure", written(plot_fit(self), path))

    def save(self, path: str | os.PathLike[str]) -> None:
        from linchk.fitting.saving import save

        save(self, path)


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a model that `Fit.save` wrote."""
    from linchk.fitting import saving

    return saving.load(Fit, path)


def fit(
    formula: str,
    data: Any,
    *,
    parameters: Names = None,
    variables: Names = None,
    response: str | None = None,
    sheet: str | int | None = None,
    weights: Any = None,
    sigma: Any = None,
    ridge: float | str | None = None,
    lasso: float | str | None = None,
    standardize: bool = False,
    scale: str = "original",
    solver: str = "auto",
    start: dict[str, float] | None = None,
    bounds: Bounds | None = None,
    fixed: dict[str, float] | None = None,
    seed: int = 0,
) -> Fit:
    """Fit a model by least squares, with no starting values.

    Parameters
    ----------
    formula
        The model as on paper.
    data
        A path, a mapping of arrays, or a pandas, polars, Arrow or Dask frame.
    weights, sigma
        A column's name or an array. Weights multiply squared residuals; sigma gives known standard deviations.
    ridge, lasso
        The strength λ of a penalty, or "cv" to choose it by cross-validation.
    scale
        "linearized" makes a transformable model's textbook estimate the result.
    solver
        For a linear model: "normal", "qr", "svd" or "gradient-descent" in place of "auto".
    start, bounds, fixed
        By parameter name. A start joins the search's own candidates. Bounds are (low, high), with None for open.
    """
    by_name: list[Any] = [{} if given is None else given for given in (start, bounds, fixed)]
    options = Options(ridge, lasso, standardize, scale, solver, seed, *by_name)
    table = table_for([formula], data, sheet, response, weights, sigma)
    analysis = analysis_for(formula, table, parameters, variables, response)
    require_response(analysis.model.response, analysis.model.columns, table)
    weighting = weighting_for(table, weights, sigma)
    design, rows = bind(
        analysis, table, {weighting.key: weighting.name} if weighting and weighting.array is None else {}
    )
    check_weighting(weighting, rows)
    with np.errstate(all="ignore"), one_blas_thread():
        return fit_observations(Observations(design, rows, weighting), options)


def require_response(name: str, columns: Any, table: Table) -> None:
    if name not in columns:
        raise as_data_error(missing_column(name, table.header, None, "Name the response on the formula's left side."))


def weighting_for(table: Table, weights: Any, sigma: Any) -> Weighting | None:
    if weights is not None and sigma is not None:
        raise FitError("Both weights and sigma were given.", "Choose one: a weight is 1/sigma^2.")
    kind, given = ("weights", weights) if sigma is None else ("sigma", sigma)
    if isinstance(given, str):
        if not (found := match_columns([given], table.header, [given])):
            raise as_data_error(missing_column(given, table.header, None))
        return Weighting(kind, found[given])
    try:
        return None if given is None else Weighting(kind, kind, np.asarray(given, np.float64))
    except (TypeError, ValueError):
        raise DataError(f"{kind} does not hold numbers.", "Give a column's name, or one number a row.") from None


def check_weighting(weighting: Weighting | None, rows: Rows) -> None:
    if weighting is None:
        return
    if weighting.array is not None and weighting.array.shape != (rows.count,):
        raise DataError(
            f"{weighting.kind} has {weighting.array.size:,} values for {rows.count:,} rows.", "Give one a row."
        )
    if weighting.array is None and ((column := rows.columns[weighting.key]).levels is not None or column.origin):
        raise DataError(f"Column {weighting.name} does not hold numbers.", f"Choose another for {weighting.kind}.")


def fit_observations(observations: Observations, options: Options, *, local: bool = False) -> Fit:
    design = observations.design
    limits = constraints(options, design)
    target = target_of(design, limits.fixed)
    if options.scale == "linearized":
        if not (target.linearized or target.form):
            raise FitError("The model has no linear form, so there is no linearized scale.", "Leave out scale.")
        target = target.linearized or target
    if (options.penalty or options.solver != "auto") and not target.form:
        hint = 'Add scale="linearized".' if target.linearized else "Leave it out."
        raise FitError("A penalty or a choice of solver needs a model that is linear on the scale of the fit.", hint)

    result = _fit_target(observations, target, options, limits, local)
    if target.left != design.analysis.model.lhs and target.form:
        return replace(result, linearized=result)
    if not target.linearized or local:
        return result
    try:
        return replace(result, linearized=_fit_target(observations, target.linearized, options, limits, search=False))
    except DataError as error:
        return replace(
            result, notes=(*result.notes, f"The textbook estimate by transform is not available. {error.message}")
        )


def _fit_target(
    observations: Observations,
    target: Target,
    options: Options,
    limits: Constraints,
    local: bool = False,
    search: bool = True,
) -> Fit:
    design = observations.design
    if target.form and target.left != design.analysis.model.lhs:
        observations.inspect(requirements(design, design.columns, target.form))
    weighting = observations.weighting
    if weighting and weighting.kind == "sigma" and target.undo != LEVEL:
        stretch = derivative(target.undo, LEVEL).xreplace({LEVEL: target.left})
        observations = Observations(
            design, observations.rows, replace(weighting, stretch=stretch), observations.cleaner.chosen
        )
    estimate = linear_route(observations, target.form, options, limits) if target.form else None
    if estimate is None:
        if not search:
            raise DataError("No parameter values give its coefficients.")
        estimate = search_route(observations, target, limits, options.seed, local)
        if target.form and target.form.inverse:
            estimate = replace(
                estimate, route=f"{estimate.route}, since no allowed values give the linear solve's coefficients"
            )
    elif target.form and target.form.inverse and target.form.inverse.arbitrary:
        redundant = set(design.analysis.without_error.redundant or ())
        names = np.array([p.name.partition("[")[0] in redundant for p in target.parameters])
        estimate = replace(estimate, unidentified=estimate.unidentified | names)
    return _assembled(observations, target, estimate, limits)


def _statistics(observations: Observations, target: Target, estimate: Estimate) -> Statistics:
    """As in R, a linear model's R² is of the response less any offset, and about zero if there is no intercept."""
    analysis, form = observations.design.analysis, target.form
    response = explained = observations.moments(target.left)
    centred = True
    if form and analysis.is_linear:
        assert analysis.linear_form
        centred = any(not g.free_symbols for g in (*form.basis, *analysis.linear_form.basis))
        explained = observations.moments(target.left - form.offset) if form.offset != 0 else response
    total = explained.squares + explained.weight * explained.mean**2 * (not centred)
    if not np.isfinite(total + estimate.rss):
        raise DataError("The response is too large to square.", "Change its units.")
    return Statistics(
        nobs=observations.count,
        freedom=float(estimate.freedom),
        rss=float(estimate.rss),
        tss=float(total),
        centred=centred,
        spread=float(response.squares),
        weight=float(response.weight),
        log_weights=float(observations.log_weights),
        known_sigma=observations.weighting is not None and observations.weighting.kind == "sigma",
    )


def _assembled(observations: Observations, target: Target, estimate: Estimate, limits: Constraints) -> Fit:
    design: Design = observations.design
    statistics = _statistics(observations, target, estimate)
    values = dict(zip(target.parameters, (estimate.values + 0.0).tolist(), strict=True))
    root = None if estimate.root is None else estimate.root * np.sqrt(statistics.variance)
    low, high = bounds_of(target.parameters, limits)

    def names(mask: Any) -> tuple[str, ...]:
        return tuple(target.parameters[i].name for i in np.flatnonzero(mask))

    return Fit(
        design=design,
        curve=Curve(target.left, target.right, target.undo, values, root, estimate.null),
        statistics=statistics,
        params={p.name: values[p] if p in values else limits.fixed[p.name] for p in design.parameters},
        unidentified=names(estimate.unidentified & np.logical_not(estimate.at_edge)),
        at_bound=names((estimate.values == low) | (estimate.values == high) | estimate.at_edge),
        route=estimate.route,
        notes=(*estimate.notes, *observations.rows.notes, *design.notes()),
        dropped=observations.dropped,
        ranges={name: observations.ranges[name] for name in design.numeric},
        weighting=observations.weighting and Weighting(observations.weighting.kind, observations.weighting.name),
        penalty=estimate.penalty,
        path=estimate.path,
        linearized=None,
        observations=observations,
    )

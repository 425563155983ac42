"""The commands. Each imports what it needs when it runs, so that `check` never loads NumPy or polars."""

from typing import Annotated, Literal

import typer

import linchk
from linchk.cli import options as o
from linchk.cli.terminal import progress_bar, refuse_to_overwrite, show, tell

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def examples(*lines: str) -> str:
    return "\b\nExamples:\n" + "\n".join(f"  linchk {line}" for line in lines)


def print_version(wanted: bool) -> None:
    if wanted:
        print(f"linchk {linchk.__version__}")
        raise typer.Exit


@app.callback(
    epilog=examples('check "y = b0 + b1*exp(x) + b2*sin(x)"', 'fit "y = b0*X1^b1*X2^b2" examples/production.csv')
)
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Type a model as on paper: see whether it is linear regression, get its design matrix, and fit it."""


@app.command(
    epilog=examples(
        'check "y = sqrt(b0 + b1*X)"',
        'check "Q = A*K^a*L^b" --variables K,L',
        "check --file examples/exercises.txt --format latex",
    )
)
def check(
    formula: Annotated[str | None, typer.Argument(help="The model, in quotes.")] = None,
    file: Annotated[str | None, typer.Option(metavar="SHEET", help="Answer a file of models, one to a line.")] = None,
    parameters: o.Parameters = None,
    variables: o.Variables = None,
    format: o.Format = "text",
) -> None:
    """Say whether a model is linear in its parameters, and show why."""
    if (formula is None) == (file is None):
        raise typer.BadParameter("Give either a formula or --file.")
    if file is None:
        return show(linchk.analyze(formula or "", parameters=parameters, variables=variables), format)
    from linchk.cli.sheets import answer_sheet

    show(sheet := answer_sheet(file, parameters, variables), format)
    if faults := [
        f"{file}, line {e.line}: {e.answer}" for e in sheet.exercises if isinstance(e.answer, linchk.LinchkError)
    ]:
        tell(faults)
        raise typer.Exit(1)
    return None


@app.command(
    epilog=examples(
        'matrix "b0*X1^b1*X2^b2" examples/production.csv',
        'matrix "b0 + b1*area + b2*district" examples/houses.csv -o X.parquet',
    )
)
def matrix(
    formula: o.Formula,
    data: o.Data,
    output: o.Output = None,
    with_response: Annotated[
        bool, typer.Option("--with-response", help="Also write the offset, if any, and the response.")
    ] = False,
    parameters: o.Parameters = None,
    variables: o.Variables = None,
    response: o.Response = None,
    sheet: o.Sheet = None,
    format: o.TableFormat = None,
) -> None:
    """Build the design matrix: one column for each basis function."""
    from linchk.cli.tables import MatrixView, wants_every_row
    from linchk.design.features import features_for

    refuse_to_overwrite([output], data)
    whole = wants_every_row(output, format)
    with progress_bar():
        view = MatrixView(
            *features_for(formula, data, parameters, variables, response, sheet), with_response or not whole
        )
        view.stream.send(output, format)
    tell(view.notes()) if whole else show(view, format or "text")


@app.command(
    epilog=examples(
        'fit "y = b0*X1^b1*X2^b2" examples/production.csv',
        'fit "response = lo + (hi - lo)/(1 + (dose/ic50)^h)" examples/dose.csv --plot dose.png --save dose.json',
        'fit "v = Vmax*S/(Km + S)" examples/enzyme.csv --bounds Km=0: --format html',
    )
)
def fit(
    formula: o.Formula,
    data: o.Data,
    parameters: o.Parameters = None,
    variables: o.Variables = None,
    response: o.Response = None,
    sheet: o.Sheet = None,
    weights: o.Weights = None,
    sigma: o.Sigma = None,
    ridge: Annotated[
        str | None, typer.Option(metavar="N|cv", help="Add N times the sum of squared coefficients.")
    ] = None,
    lasso: Annotated[
        str | None, typer.Option(metavar="N|cv", help="Add N times the sum of absolute coefficients.")
    ] = None,
    standardize: Annotated[
        bool, typer.Option("--standardize", help="Penalise columns scaled to unit variance.")
    ] = False,
    scale: Annotated[
        Literal["original", "linearized"], typer.Option(help="The scale on which errors are squared.")
    ] = "original",
    solver: Annotated[
        Literal["auto", "normal", "qr", "svd", "gradient-descent"], typer.Option(help="For a linear model.")
    ] = "auto",
    start: Annotated[
        list[str] | None, typer.Option(metavar="A=1,B=2", help="A start for the search to try too.")
    ] = None,
    bounds: Annotated[list[str] | None, typer.Option(metavar="A=0:1,B=0:", help="Limits on parameters.")] = None,
    fixed: Annotated[
        list[str] | None, typer.Option(metavar="A=1,B=2", help="Parameters to hold at these values.")
    ] = None,
    seed: o.Seed = 0,
    format: o.Format = "text",
    plot: o.Plot = None,
    save: Annotated[
        str | None, typer.Option(metavar="FILE", help="Save the model as JSON, for linchk predict.")
    ] = None,
) -> None:
    """Fit a model by least squares, with no starting values."""
    refuse_to_overwrite([plot, save], data)
    with progress_bar():
        result = linchk.fit(
            formula,
            data,
            parameters=parameters,
            variables=variables,
            response=response,
            sheet=sheet,
            weights=weights,
            sigma=sigma,
            ridge=o.strength(ridge),
            lasso=o.strength(lasso),
            standardize=standardize,
            scale=scale,
            solver=solver,
            start=o.values(start),
            bounds=o.intervals(bounds),
            fixed=o.values(fixed),
            seed=seed,
        )
    if plot:
        result.plot(plot)
    if save:
        result.save(save)
    show(result, format)


@app.command(
    epilog=examples(
        "predict dose.json examples/dose.csv", "predict dose.json examples/dose.csv --interval confidence -o curve.csv"
    )
)
def predict(
    model: Annotated[str, typer.Argument(help="A file from linchk fit --save.", show_default=False)],
    data: o.Data,
    output: o.Output = None,
    interval: Annotated[
        Literal["prediction", "confidence", "none"] | None,
        typer.Option(help="By default, prediction where the fit allows it."),
    ] = None,
    level: Annotated[float, typer.Option(metavar="SHARE", help="The interval's coverage.")] = 0.95,
    sheet: o.Sheet = None,
    format: o.TableFormat = None,
) -> None:
    """Predict new rows with a saved model."""
    from linchk.cli.predictions import Predictions
    from linchk.cli.tables import wants_every_row

    refuse_to_overwrite([output], data, model)
    with progress_bar():
        predictions = Predictions(linchk.load(model), data, sheet, interval, level)
        predictions.stream.send(output, format)
    tell(predictions.notes()) if wants_every_row(output, format) else show(predictions, format or "text")


@app.command(epilog=examples('compare "y = a + b*X1 + c*X2" "y = a*X1^b*X2^c" examples/production.csv'))
def compare(
    arguments: Annotated[list[str], typer.Argument(metavar="FORMULA... DATA", help="The models, then the table.")],
    parameters: o.Parameters = None,
    variables: o.Variables = None,
    response: o.Response = None,
    sheet: o.Sheet = None,
    weights: o.Weights = None,
    sigma: o.Sigma = None,
    seed: o.Seed = 0,
    format: o.Format = "text",
    plot: o.Plot = None,
) -> None:
    """Rank several models by cross-validated error."""
    *formulas, data = arguments
    if not formulas:
        raise typer.BadParameter("Give one or more formulas, then the table.")
    refuse_to_overwrite([plot], data)
    with progress_bar():
        result = linchk.compare(
            formulas,
            data,
            parameters=parameters,
            variables=variables,
            response=response,
            sheet=sheet,
            weights=weights,
            sigma=sigma,
            seed=seed,
        )
    if plot:
        result.plot(plot)
    show(result, format)


@app.command(epilog=examples("serve", "serve --port 9000 --no-browser"))
def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="The port; 0 takes any free one.")] = 8765,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Serve a live page on this computer only."""
    from linchk.web import serve

    serve(port, browser)

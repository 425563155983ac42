"""linchk's time and memory beside its peers', in one run: python benchmarks/speed.py

It takes some minutes, and about 15 GB of temporary files.
"""

import compileall
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import polars_ds as pds
import statsmodels.formula.api as smf
from scipy.optimize import curve_fit

import linchk

ROWS = 2_000_000
TERMS = ["x1", "x2", "x3", "x4", "x5", "x1^2", "x2^2", "x3^2", "x1*x2", "x1*x3", "x2*x3", "x4*x5", "x1^3"]
TERMS += ["exp(x4)", "log(x5)", "sin(3*x1)", "sqrt(x2)", "x4/x3", "x5^3"]
FORMULA = "y = b0 + " + " + ".join(f"b{k}*{term}" for k, term in enumerate(TERMS, 1))
WILKINSON = " + ".join(f"I({'np.' * term.endswith(')')}{term.replace('^', '**')})" for term in TERMS)
LINCHK = [sys.executable, "-m", "linchk"]
# A child's peak includes its parent's, so a small process stands between.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True); "
PEAK += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / (2**20 if sys.platform == 'darwin' else 2**10))"


def expressions():
    x1, x2, x3, x4, x5 = (pl.col(f"x{k}") for k in range(1, 6))
    columns = [x1, x2, x3, x4, x5, x1**2, x2**2, x3**2, x1 * x2, x1 * x3, x2 * x3, x4 * x5, x1**3]
    columns += [x4.exp(), x5.log(), (3 * x1).sin(), x2.sqrt(), x4 / x3, x5**3]
    return [column.alias(f"c{k}") for k, column in enumerate(columns)]


def table(rows):
    random = np.random.default_rng(0)
    frame = pl.DataFrame({f"x{k}": random.uniform(0.5, 2, rows) for k in range(1, 6)})
    return frame.with_columns(y=1 + pl.sum_horizontal(expressions()) + pl.Series(random.normal(0, 1, rows)))


def seconds(*calls, rounds=5):
    """The median time of each call. They take turns, after one round to warm up."""
    times = [[] for _ in calls]
    for _ in range(rounds + 1):
        for call, taken in zip(calls, times, strict=True):
            start = time.perf_counter()
            call()
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken[1:]) for taken in times]


def report(work, peer, goal, ours, theirs, rounds=5):
    a, b = seconds(ours, theirs, rounds=rounds)
    print(f"| {work} | {a:.3g} s | {peer} | {b:.3g} s | {a / b:.3f} | {goal} |", flush=True)


def process(*arguments):
    return lambda: subprocess.run(arguments, check=True, capture_output=True)


def in_memory():
    frame, few = table(ROWS), table(100).to_pandas()
    pandas = frame.to_pandas()

    def fit():
        return linchk.fit(FORMULA, frame).stderr

    def by_polars_ds():
        return frame.select(pds.lin_reg_report(*expressions(), target="y", add_bias=True))

    def matrix():
        return linchk.design_matrix(FORMULA, frame.drop("y")).X

    np.testing.assert_allclose(sorted(fit().values()), sorted(by_polars_ds().unnest(pl.first())["std_err"]), rtol=1e-4)
    report("`fit`", "polars-ds", 0.6, fit, by_polars_ds, 9)
    report("`fit`", "statsmodels", 0.083, fit, lambda: smf.ols(f"y ~ {WILKINSON}", pandas).fit().bse, 3)
    report("`design_matrix`", "polars", 1.2, matrix, lambda: frame.select(pl.lit(1.0), *expressions()).to_numpy(), 9)
    for peer, output in (("formulaic, as a frame of separate columns", "pandas"), ("formulaic, as an array", "numpy")):
        report(
            "`design_matrix`", peer, 0.2, matrix, lambda o=output: formulaic.model_matrix(WILKINSON, pandas, output=o)
        )
    calls = (lambda: linchk.fit(FORMULA, few).stderr), (lambda: smf.ols(f"y ~ {WILKINSON}", few).fit().bse)
    report("`fit` on 100 rows", "statsmodels", 0.5, *calls, 50)


def nonlinear():
    random = np.random.default_rng(0)
    x = random.uniform(0, 5, 1_000_000)
    y = 2.5 * np.exp(-1.3 * x) + 0.5 + random.normal(0, 0.1, len(x))
    report(
        "`a*exp(-b*x) + c` on 1,000,000 rows",
        "`curve_fit` started within 20%",
        1,
        lambda: linchk.fit("y = a*exp(-b*x) + c", {"x": x, "y": y}).stderr,
        lambda: curve_fit(lambda x, a, b, c: a * np.exp(-b * x) + c, x, y, (2.5 * 1.15, 1.3 * 0.85, 0.5 * 1.15)),
    )


def commands(csv):
    compileall.compile_dir(linchk.__path__[0], quiet=1)  # as pip does, and did for the peers
    check = process(*LINCHK, "check", "y = b0*X1^b1*X2^b2")
    report("`linchk check`", "`import sympy`", 1.8, check, process(sys.executable, "-c", "import sympy"), 15)
    script = "import numpy as np, pandas as pd, statsmodels.formula.api as smf; "
    script += f"print(smf.ols('y ~ {WILKINSON}', pd.read_csv({str(csv)!r})).fit().summary())"
    calls = process(*LINCHK, "fit", FORMULA, csv), process(sys.executable, "-c", script)
    report("`linchk fit` on a CSV file", "pandas and statsmodels", 0.333, *calls, 3)


def memory(folder):
    print("\n| peak memory | 2,000,000 rows | 20,000,000 rows | ratio |\n|---|--:|--:|--:|")
    runs = [
        ("fit", FORMULA, "--save", "model.json"),
        ("matrix", FORMULA, "-o", "out.npy"),
        ("matrix", FORMULA, "-o", "out.parquet"),
        ("predict", folder / "model.json", "-o", "out.parquet"),
    ]
    for suffix, (name, first, option, output) in itertools.product(("csv", "parquet"), runs):
        calls = ([*LINCHK, name, first, folder / f"{times}.{suffix}", option, folder / output] for times in (1, 10))
        small, big = (float(process(sys.executable, "-c", PEAK, *call)().stdout) for call in calls)
        print(f"| `{name}`, .{suffix} to {Path(output).suffix} | {small:.0f} MB | {big:.0f} MB | {big / small:.2f} |")


def growth():
    def times(*problems):
        small, big = seconds(*(lambda p=problem: linchk.fit(*p).stderr for problem in problems), rounds=3)
        return f"{small:.3g} s | {big:.3g} s | {big / small:.1f} |"

    def harmonics(count):
        return f"y = sum(a_k*sin(k*x1*4) + b_k*cos(k*x2*4), k=1..{count // 2})"

    frame = table(ROWS)
    print("\n| `fit` | from | to | ratio |\n|---|--:|--:|--:|")
    print("| 2,000,000 to 20,000,000 rows |", times((FORMULA, frame), (FORMULA, table(10 * ROWS))))
    print("| 20 to 200 sines and cosines |", times((harmonics(20), frame), (harmonics(200), frame)))


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, NumPy {np.__version__}, polars {pl.__version__}, pandas {pd.__version__}\n")
    print("| work | linchk | peer | time | ratio | goal |\n|---|--:|---|--:|--:|--:|")
    in_memory()
    nonlinear()
    with tempfile.TemporaryDirectory() as name:
        for times in (1, 10):
            rows = table(times * ROWS)
            rows.write_csv(Path(name, f"{times}.csv"))
            rows.write_parquet(Path(name, f"{times}.parquet"))
        commands(Path(name, "1.csv"))
        memory(Path(name))
    growth()

"""linchk beside its peers on NIST's Statistical Reference Datasets: python benchmarks/accuracy.py CASES

CASES is a folder with nist-linear.jsonl and nist-nonlinear.jsonl, and their tables in data/. Each line has an `id`, a
`formula`, the name of its `data` file, and NIST's certified `params` or `rss`. The formulas must be trusted, since the
peers get them through sympify.
"""

import contextlib
import json
import sys
import time
import warnings
from pathlib import Path

import lmfit
import numpy as np
import statsmodels.api as sm
import sympy as sp
from scipy.optimize import curve_fit
from sklearn.linear_model import LinearRegression

import linchk

RANDOM_STARTS = 100


class Problem:
    def __init__(self, case, folder):
        self.case = case
        table = np.genfromtxt(folder / "data" / case["data"], delimiter=",", names=True)
        self.data = {name: table[name] for name in table.dtype.names}
        left, right = map(sp.sympify, case["formula"].split("="))
        self.names = sorted({s.name for s in right.free_symbols} - set(self.data), key=lambda name: int(name[1:]))
        self.y = sp.lambdify(list(self.data), left)(*self.data.values())
        self._model = sp.lambdify([*self.data, *self.names], right)

    def curve(self, values):
        return self._model(*self.data.values(), *values)

    def rss(self, values):
        return np.nan_to_num(np.sum((self.y - self.curve(values)) ** 2), nan=np.inf)

    def matrix(self):
        return np.column_stack([self.curve(unit) for unit in np.eye(len(self.names))])


def by_linchk(problem):
    params = linchk.fit(problem.case["formula"], problem.data).params
    return [params[name] for name in problem.names]


def by_curve_fit(problem, start=None):
    start = np.ones(len(problem.names)) if start is None else start
    with contextlib.suppress(RuntimeError):
        return curve_fit(lambda _, *values: problem.curve(values), None, problem.y, start)[0]
    return start


def by_random_starts(problem):
    """Of either sign, and log-uniform in size from 0.001 to 1,000."""
    random, shape = np.random.default_rng(0), (RANDOM_STARTS, len(problem.names))
    starts = random.choice([1, 1, 1, -1], shape) * 10 ** random.uniform(-3, 3, shape)
    return min((by_curve_fit(problem, start) for start in starts), key=problem.rss)


def by_lmfit(problem):
    values = lmfit.create_params(**dict.fromkeys(problem.names, 1.0))
    with contextlib.suppress(ValueError):
        values = lmfit.minimize(lambda p: problem.y - problem.curve(p.valuesdict().values()), values).params
    return list(values.valuesdict().values())


def by_scikit_learn(problem):
    intercept = int("b0" in problem.names)
    model = LinearRegression(fit_intercept=bool(intercept)).fit(problem.matrix()[:, intercept:], problem.y)
    return [model.intercept_] * intercept + list(model.coef_)


LINEAR = {
    "linchk": by_linchk,
    "NumPy `lstsq`": lambda p: np.linalg.lstsq(p.matrix(), p.y)[0],
    "statsmodels": lambda p: sm.OLS(p.y, p.matrix()).fit().params,
    "scikit-learn": by_scikit_learn,
}
NONLINEAR = {
    "linchk, no starts": by_linchk,
    "`curve_fit` from 1": by_curve_fit,
    "lmfit from 1": by_lmfit,
    f"`curve_fit`, best of {RANDOM_STARTS} random starts": by_random_starts,
}


def problems(folder, suite):
    cases = map(json.loads, (folder / f"{suite}.jsonl").read_text(encoding="utf-8").splitlines())
    return [Problem(case, folder) for case in cases if "repeat" not in case]


def digits(problem, values):
    """Of the least accurate estimate."""
    certified = np.array([problem.case["params"][name] for name in problem.names])
    return np.clip(-np.log10(np.max(np.abs(values / certified - 1))), 0, 15)


def main(folder):
    print(f"| correct digits | {' | '.join(LINEAR)} |\n|---|{'--:|' * len(LINEAR)}")
    for problem in problems(folder, "nist-linear"):
        cells = (f"{digits(problem, solve(problem)):.1f}" for solve in LINEAR.values())
        print(f"| {problem.case['id']} | {' | '.join(cells)} |")

    nonlinear = problems(folder, "nist-nonlinear")
    print(f"\n| method | solved of {len(nonlinear)} | total time |\n|---|--:|--:|")
    for name, solve in NONLINEAR.items():
        start = time.perf_counter()
        # Lanczos1's certified RSS is below the rounding of its data.
        solved = sum(p.rss(solve(p)) <= p.case["rss"] * (1 + 1e-6) + 1e-24 for p in nonlinear)
        print(f"| {name} | {solved} | {time.perf_counter() - start:.1f} s |")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main(Path(sys.argv[1]))
